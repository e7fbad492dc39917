"""Defines all settings. ROS parameters, launch arguments, flags and the reference page are generated from them."""

from __future__ import annotations

from dataclasses import dataclass

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.options import Options, ends_in_unit_quaternion, option

ANGLES_DEG = (0, 45, 90, 135)  # of the four polarizers
_MARKER_FAMILIES = (
    "apriltag_36h11",
    "apriltag_25h9",
    "apriltag_16h5",
    "aruco_4x4_250",
    "aruco_5x5_250",
    "aruco_6x6_250",
)


@dataclass(frozen=True)
class RawFormat(Options):
    """The camera's raw pixel format. These settings are applied when a file or message is read."""

    raw_form: str = option(
        "auto",
        "Layout of the four polarizer angles. auto reads one channel as a mosaic, and four channels as one angle each. "
        "tiles expects one angle in each quarter of the image. topics expects one angle on each of "
        "image_raw/angle_0, _45, _90 and _135.",
        choices=("auto", "tiles", "topics"),
    )
    encoding: str = option("", "ROS or GenICam pixel format, if the driver reports none or a wrong one.", live=True)
    angles: tuple[float, ...] = option(
        (),
        "Polarizer angles in degrees, row by row. Empty means 90 45 135 0 for a mosaic, and 0 45 90 135 for "
        "channels and tiles.",
        length=4,
        live=True,
    )
    bayer_order: str = option(
        "auto",
        "Bayer pattern of a colour mosaic's first four cells. auto reads it from the encoding, and falls back to rggb.",
        choices=("auto", "rggb", "bggr", "grbg", "gbrg"),
        live=True,
    )
    bit_depth: int = option(
        0,
        "Number of bits used in 16-bit pixels, 8 to 16, counted from the least significant bit. 0 reads it from the "
        "encoding, or else detects 12 or 16 bits from the pixel values.",
        limits=(0, 16),
        live=True,
    )
    roi_offset: tuple[float, ...] = option(
        (),
        "Region of interest: x and y of the first pixel on the sensor. Empty reads them from CameraInfo.",
        length=2,
        live=True,
    )
    mirror: str = option(
        "none",
        "Mirroring set in the camera (ReverseX and ReverseY). The image and its intrinsics are flipped back.",
        choices=("none", "horizontal", "vertical", "both"),
        live=True,
    )
    black_level: float = option(0.0, "Pixel value with the lens capped.", limits=(0, 16384), live=True)
    sensor_calibration: str = option("", "Dark and flat-field corrections from `cdpr calibrate sensor`.")
    depth_unit_m: float = option(
        0.001,
        "Metres for each count of a 16-bit depth image. Some cameras use 0.00025 or 0.0001.",
        limits=(1e-6, 0.1),
        live=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.angles and tuple(sorted(self.angles)) != ANGLES_DEG:
            raise SettingError("angles must be 0, 45, 90 and 135 in some order")
        if 0 < self.bit_depth < 8:
            raise SettingError(f"bit_depth must be 0, or from 8 to 16, not {self.bit_depth}")
        if any(offset < 0 or offset % 1 for offset in self.roi_offset):
            raise SettingError("roi_offset must be two whole numbers from 0 up")
        if self.black_level and self.sensor_calibration:
            raise SettingError("sensor_calibration already includes the black level; leave black_level at 0")


@dataclass(frozen=True)
class Settings(Options):
    """The settings of an `Estimator`, which takes them as keyword arguments. Invalid values raise `SettingError`.

    Example:
        settings = Settings(anchor="plane", table_plane=(0, 0, -1, 0.5))
        estimator = Estimator(**settings.values_of(Settings))
    """

    # Polarization
    sensor: str = option(
        "auto",
        "Mono (imx250mzr) or colour (imx250myr) mosaic. auto detects it from the encoding and the pixel values.",
        choices=("auto", "imx250mzr", "imx250myr"),
        live=True,
    )
    white_balance: bool = option(
        True, "Remove a colour sensor's green cast. Turn it off if the camera has done so.", live=True
    )
    dereflect: str = option(
        "none",
        "Reflection removal. picture removes the reflection of a glass pane and outputs the result as transmission. "
        "depth also uses that result as the model's input, so the model cannot use reflections to detect glass.",
        choices=("none", "picture", "depth"),
    )
    dereflect_model: str = option(
        "bundled", "Weights for reflection removal: bundled, or a folder written by `cdpr train dereflect`."
    )

    # Model
    model: str = option(
        "auto",
        "compact, cdpr, cdpr-standard, a folder, or a Hugging Face Hub name as owner/repository[/subfolder]. "
        "auto is compact.",
    )
    normals_model: str = option("", "Folder or hub name of a diffusion checkpoint that supplies the normals.")
    device: str = option("auto", "cpu, cuda or cuda:N. auto uses CUDA if it is available.")
    precision: str = option(
        "auto",
        "Number type of the networks. auto is float16 on CUDA, bfloat16 on a CPU with native support for it, and "
        "float32 otherwise. On OpenVINO, it is int8 for the bundled model and after `cdpr quantize`.",
        choices=("auto", "float32", "float16", "bfloat16"),
    )
    backend: str = option(
        "auto",
        "The library that runs a compact network. auto is OpenVINO on an x86 CPU with AVX2, if it is installed, "
        "precision is auto or float32, and compile is off. Otherwise it is torch.",
        choices=("auto", "torch", "openvino"),
    )
    cuda_graphs: bool = option(False, "Launch each stage on a GPU as one CUDA graph. This has not been run on a GPU.")
    resolution: int = option(
        -1,
        "Longer side of the model's input in pixels. 0 keeps the image's size, and -1 uses the model's preferred size.",
        limits=(-1, 2048),
    )
    steps: int = option(
        0, "Denoising steps of a diffusion model. 0 uses the checkpoint's default: 4 or 50.", limits=(0, 999)
    )
    preset: str = option(
        "paper",
        "fast runs a diffusion model in one step, with tiny_autoencoder. Its accuracy has not been measured.",
        choices=("paper", "fast"),
    )
    tiny_autoencoder: str = option("madebyollin/taesd", "Folder or hub name of the fast preset's autoencoder.")
    compile: bool = option(
        False, "Compile the networks. Needs a C++ compiler, and takes minutes the first time for each image size."
    )
    ensemble: int = option(1, "Number of diffusion samples per frame. Their median is the result.", limits=(1, 32))
    paint_over: bool = option(
        False, "Paint glass grey before a diffusion model sees it. It is for checkpoints that see through glass."
    )
    augment: str = option(
        "auto",
        "Test-time augmentation: also run the model on a mirrored frame, a recoloured frame or both, and average the "
        "results. Each augmentation doubles the inference time. "
        "auto is mirror for a compact model that sees no depth camera, and else none.",
        choices=("auto", "none", "mirror", "colour", "both"),
        live=True,
    )
    close_ups: int = option(
        1,
        "The most close-ups that a compact model takes of small or faint glass. Each is one pass of the model.",
        limits=(0, 8),
        live=True,
    )
    seed: int = option(0, "Seed of the diffusion noise, which is the same for every frame.", limits=(0, 2**63 - 1))

    # Metres
    anchor: str = option(
        "auto",
        "Source of the metric scale. auto uses the best anchor that is provided, and checks it against the others.",
        choices=("auto", "depth", "plane", "marker", "distance", "none"),
        live=True,
    )
    fallback_anchor: str = option(
        "none",
        "The anchor to use while the first one fails or has stopped. With none, there is then no cloud.",
        choices=("none", "depth", "plane", "marker", "distance"),
        live=True,
    )
    table_plane: tuple[float, ...] = option(
        (),
        "The table plane as a, b, c, d with ax + by + cz + d = 0, in the optical frame and in metres.",
        length=4,
        live=True,
    )
    marker_size_m: float = option(
        0.0, "Side of the black square of a marker that lies on the table. 0 means no marker.", limits=(0, 2), live=True
    )
    marker_family: str = option(
        "apriltag_36h11", "The marker's AprilTag family or ArUco dictionary.", choices=_MARKER_FAMILIES, live=True
    )
    marker_id: int = option(-1, "The marker's id. -1 uses the largest marker in view.", limits=(-1, 10_000), live=True)
    table_distance_m: float = option(
        0.0,
        "Distance from the lens to the table along the optical axis. 0 means not measured.",
        limits=(0, 5),
        live=True,
    )

    # Outputs
    parts: str = option(
        "",
        "Folder of STL, OBJ, PLY or GLB meshes, in metres and with z up. An object that matches one gets its name "
        "and its true size.",
    )
    output_size: str = option(
        "auto",
        "Longer side of the outputs in pixels, or full for the input's size. "
        "auto divides the input by the smallest whole number that gives 640 or less.",
        live=True,
    )
    guided_edges: bool = option(
        False, "Guided upsampling: align the model's depth edges with the edges in the image.", live=True
    )
    min_confidence: float = option(
        0.1, "Pixels with a lower confidence are NaN in the cloud.", limits=(0, 1), live=True
    )
    max_range_m: float = option(5.0, "Pixels beyond this range are NaN in the cloud.", limits=(0.05, 100), live=True)
    cloud_stride: int = option(1, "The cloud keeps every Nth row and column.", limits=(1, 16), live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_size not in ("auto", "full") and not (
            self.output_size.isdecimal() and int(self.output_size) >= 16
        ):
            raise SettingError(f"output_size must be auto, full or a number from 16 up, not {self.output_size!r}")
        if self.table_plane and not any(self.table_plane[:3]):
            raise SettingError("table_plane needs a normal: its first three numbers are all 0")

    def allows_anchor(self, kind: str) -> bool:
        return self.anchor != "none" and (self.anchor in ("auto", kind) or self.fallback_anchor == kind)


@dataclass(frozen=True)
class FileSettings(Settings, RawFormat):
    """All settings for estimating depth from a file."""


@dataclass(frozen=True)
class StreamSettings(FileSettings):
    """Adds the settings for ROS messages, which the node and `cdpr bag` share."""

    frame_id: str = option("", "The camera's optical frame. Overrides the frame id of the images.", live=True)
    stamp: str = option(
        "message",
        "arrival replaces each image's stamp with the time at which it was received or recorded. Use it for a camera "
        "with its own clock.",
        choices=("message", "arrival"),
        live=True,
    )
    camera_info_file: str = option(
        "", "ROS calibration file with the intrinsics, to use instead of the camera_info topic."
    )
    depth_pose: tuple[float, ...] = option(
        (),
        "Extrinsics of the depth camera: the pose of its optical frame in the polarization camera's optical frame, "
        "as x, y, z, qx, qy, qz, qw. Empty looks it up in TF.",
        length=7,
    )
    max_anchor_offset_s: float = option(
        0.1,
        "Largest allowed difference between the stamps of a frame and its depth image.",
        limits=(0, 3600),
        live=True,
    )
    table_frame: str = option("", "A TF frame whose xy plane is the table, for a camera that moves.", live=True)
    pose_frame: str = option(
        "",
        "A TF frame that is fixed to the scene, such as base_link. Objects are published in it, and scans and exported "
        "frames take the camera's pose from it.",
        live=True,
    )
    steady: bool = option(
        True, "Temporal filter: average depth over frames while nothing in the image moves.", live=True
    )
    depth_encoding: str = option(
        "32FC1",
        "Encoding of ~/depth: 32FC1 in metres, or 16UC1 in millimetres with 0 for unknown.",
        choices=("32FC1", "16UC1"),
        live=True,
    )
    cloud_fields: str = option(
        "all",
        "The fields of ~/points. GPD uses the normals only if this is xyz_normals.",
        choices=("all", "xyz_normals"),
        live=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depth_pose and not ends_in_unit_quaternion(self.depth_pose):
            raise SettingError("depth_pose must end in a unit quaternion: x, y, z, qx, qy, qz, qw")
        if self.table_frame and self.table_plane:
            raise SettingError("give the table as table_plane or as table_frame, not as both")


@dataclass(frozen=True)
class NodeSettings(StreamSettings):
    on_request: bool = option(False, "Compute only when ~/estimate or ~/scan is called.", live=True)
    autostart: bool = option(True, "Configure and activate without a lifecycle manager.")


@dataclass(frozen=True)
class RecordingSettings(StreamSettings):
    """Adds the choice of a bag's topics."""

    image_topic: str = option("", "Topic of the raw images. Empty uses the bag's only candidate.")
    depth_topic: str = option("", "Topic of the depth camera's images. Empty uses the bag's only candidate.")
    camera_info_topic: str = option(
        "", "Topic of the intrinsics. Empty uses camera_info in the namespace of image_topic."
    )
    depth_info_topic: str = option(
        "", "Topic of the depth camera's intrinsics. Empty uses camera_info in the namespace of depth_topic."
    )


@dataclass(frozen=True)
class BagSettings(RecordingSettings):
    outputs: str = option(
        "depth points confidence transparency instances objects camera_info", "The topics to write under /cdpr."
    )

    @property
    def output_names(self) -> list[str]:
        return list(dict.fromkeys(self.outputs.replace(",", " ").split()))
