"""Start the depth node on a live camera or on a bag."""

import inspect
from pathlib import Path
from typing import Any

import yaml
from ament_index_python import get_package_share_path
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cdpr_ros.core.settings import NodeSettings
from cdpr_ros.core.yaml_files import read_yaml
from cdpr_ros.io.messages.topics import camera_info_topic_for

SHARE = get_package_share_path("cdpr_ros")
PRESETS = {path.stem: path for path in sorted((SHARE / "config" / "cameras").glob("*.yaml"))}

ARGUMENTS = {
    "camera": ("", f"A driver's preset: {', '.join(PRESETS)}. It overrides params_file."),
    "image_topic": ("", "The polarization camera's raw images. Default: the preset's, or image_raw."),
    "camera_info_topic": ("", "Its intrinsics. Default: camera_info in the namespace of image_topic."),
    "depth_topic": (
        "anchor/depth",
        "A depth camera's image or a stereo matcher's DisparityImage, which gives the metric scale.",
    ),
    "depth_info_topic": ("", "Its intrinsics. Default: camera_info in the namespace of depth_topic."),
    "namespace": ("", "Namespace of the node and of relative topic names."),
    "params_file": (str(SHARE / "config" / "default.yaml"), "Parameter file. Launch arguments override it."),
    "bag": ("", "A bag to replay once the node is ready, or demo for the bundled one."),
    "loop": ("false", "Replay the bag in a loop."),
    "rviz": ("false", "Open RViz with the bundled layout."),
    "fixed_frame": ("camera_optical_frame", "RViz's fixed frame: the image's frame id, or one linked to it by TF."),
}
ARGUMENTS |= {name: ("", rules.summary) for name, rules in NodeSettings.options()}


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    # The group keeps these defaults out of a parent launch file.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=nodes)])])


def own_arguments(context: LaunchContext) -> dict[str, str]:
    """Only those that were passed to this file. A parent's `model` or `params_file` means something else.

    The context mixes both kinds, so the include that is being run is looked up on the call stack.
    """
    callers = (value for caller in inspect.stack(0) for value in caller.frame.f_locals.values())
    include = next((value for value in callers if isinstance(value, IncludeLaunchDescription)), None)
    if include is None:
        return dict(context.launch_configurations)
    names = [
        perform_substitutions(context, normalize_to_list_of_substitutions(name)) for name, _ in include.launch_arguments
    ]
    defaults = {name: default for name, (default, _) in ARGUMENTS.items()}
    return defaults | {name: context.launch_configurations[name] for name in names}


def nodes(context: LaunchContext) -> list[Node]:
    given = own_arguments(context)
    namespace = given["namespace"]
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():  # launch would only warn, and run on the defaults
        raise FileNotFoundError(f"params_file {params_file} does not exist")
    preset = read_preset(given["camera"])
    preset_topic = preset.pop("image_topic", "image_raw")
    image_topic = given["image_topic"] or preset_topic
    overrides = {name: parameter(given[name], rules.default) for name, rules in NodeSettings.options() if given[name]}
    # With a bag, stamp:=arrival must use the recording time, which the depth images and TF were stamped with.
    stamps = [*values_of("stamp", read_yaml(params_file)), preset.get("stamp"), given["stamp"]]
    needs_clock = bool(given["bag"]) and [stamp for stamp in stamps if stamp][-1:] == ["arrival"]
    overrides |= {"use_sim_time": True} if needs_clock else {}
    remappings = [
        ("image_raw", image_topic),
        ("camera_info", given["camera_info_topic"] or camera_info_topic_for(image_topic)),
        ("anchor/depth", given["depth_topic"]),
        ("anchor/camera_info", given["depth_info_topic"] or camera_info_topic_for(given["depth_topic"])),
    ]
    started = [
        Node(
            package="cdpr_ros",
            executable="depth_node",
            name="cdpr",
            namespace=namespace,
            parameters=[params_file, preset, overrides],
            remappings=remappings,
            output="screen",
            on_exit=Shutdown() if given["bag"] else None,  # otherwise the bag player would wait for ever
        )
    ]
    if given["bag"]:
        is_demo = given["bag"] == "demo"
        bag = str(SHARE / "demo" / "glassware") if is_demo else given["bag"]
        parameters = [{"bag": parameter(bag, ""), "loop": is_true(given["loop"]), "clock": needs_clock}]
        started.append(
            Node(
                package="cdpr_ros",
                executable="play_bag",
                namespace=namespace,
                parameters=parameters,
                remappings=[(f"/{name}", topic) for name, topic in remappings if is_demo],  # also into a namespace
                output="screen",
            )
        )
    if is_true(given["rviz"]):
        arguments = ["-d", str(SHARE / "config" / "depth.rviz"), "-f", given["fixed_frame"]]
        started.append(Node(package="rviz2", executable="rviz2", namespace=namespace, arguments=arguments))
    return started


def parameter(text: str, default: Any) -> Any:
    """Strings and lists are passed as text, and the node checks them. As YAML, `[0, 0, -1, 0.5]` would be refused."""
    if isinstance(default, str | tuple):
        return ParameterValue(text, value_type=str)
    return yaml.safe_load(text)


def values_of(name: str, parameters: Any) -> list[Any]:
    """All values of a parameter, in any namespace of a parameter file."""
    if not isinstance(parameters, dict):
        return []
    return [
        found for key, value in parameters.items() for found in ([value] if key == name else values_of(name, value))
    ]


def read_preset(name: str) -> dict[str, Any]:
    if name and name not in PRESETS:
        raise ValueError(f"camera must be one of {', '.join(PRESETS)}, not {name!r}")
    return yaml.safe_load(PRESETS[name].read_bytes()) if name else {}


def is_true(text: str) -> bool:
    return text.lower() in ("true", "1")
