"""Every setting, once. ROS parameters, launch arguments, flags and the reference page come from here."""

from __future__ import annotations

from dataclasses import dataclass

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.options import Options, ends_in_unit_quaternion, option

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
    """How the camera's pixels arrive. These settings apply as a file or message is read."""

    raw_form: str = option(
        "auto",
        "auto takes one channel for a mosaic and four for the angles. tiles has one angle in each quarter of the "
        "image, and topics one in each of image_raw/angle_0, _45, _90 and _135.",
        choices=("auto", "tiles", "topics"),
    )
    encoding: str = option("", "ROS or GenICam pixel format, for a driver that names none or a wrong one.", live=True)
    angles: tuple[float, ...] = option(
        (),
        "The polarizers in degrees, row by row. Empty is 90 45 135 0 for a mosaic, 0 45 90 135 for channels and tiles.",
        length=4,
        live=True,
    )
    bayer_order: str = option(
        "auto",
        "Colours of a colour mosaic's first four cells. auto goes by the encoding, or else is rggb.",
        choices=("auto", "rggb", "bggr", "grbg", "gbrg"),
        live=True,
    )
    bit_depth: int = option(
        0,
        "Bits in use, from the low end of 16-bit pixels. 0 goes by the encoding, or else tells 12 from 16.",
        limits=(0, 16),
        live=True,
    )
    roi_offset: tuple[float, ...] = option(
        (), "x and y of the first pixel on the sensor. Empty goes by CameraInfo.", length=2, live=True
    )
    mirror: str = option(
        "none",
        "The camera's ReverseX and ReverseY. The image and its calibration are flipped back.",
        choices=("none", "horizontal", "vertical", "both"),
        live=True,
    )
    black_level: float = option(0.0, "Pixel value with the lens capped.", limits=(0, 16384), live=True)
    sensor_calibration: str = option("", "Dark and flat-field corrections from `cdpr calibrate sensor`.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.angles and sorted(self.angles) != [0, 45, 90, 135]:
            raise SettingError("angles must be 0, 45, 90 and 135 in some order")
        if 0 < self.bit_depth < 8:
            raise SettingError(f"bit_depth must be 0, or from 8 to 16, not {self.bit_depth}")
        if any(offset < 0 or offset % 1 for offset in self.roi_offset):
            raise SettingError("roi_offset must be two whole numbers from 0 up")
        if self.black_level and self.sensor_calibration:
            raise SettingError("sensor_calibration holds the black level already; leave black_level at 0")


@dataclass(frozen=True)
class Settings(Options):
    """The settings of an `Estimator`."""

    # Polarization
    sensor: str = option(
        "auto",
        "Mono (imx250mzr) or colour (imx250myr) mosaic. auto goes by the encoding and by the pixels.",
        choices=("auto", "imx250mzr", "imx250myr"),
        live=True,
    )
    white_balance: bool = option(
        True, "Remove a colour sensor's green cast. Turn it off if the camera has done so.", live=True
    )
    dereflect: str = option(
        "none",
        "picture removes the reflection of a pane and gives the result as transmission. depth also shows that to "
        "the model, which then lacks reflections as a cue to glass.",
        choices=("none", "picture", "depth"),
    )
    dereflect_model: str = option("bundled", "Or a folder that `cdpr train dereflect` wrote.")

    # Model
    model: str = option(
        "auto",
        "compact, cdpr, cdpr-standard, a folder, or a hub name as owner/repository[/subfolder]. "
        "auto is cdpr on a discrete CUDA GPU with 6 GB free, otherwise compact.",
    )
    normals_model: str = option("", "Folder or hub name of a diffusion checkpoint that supplies the normals.")
    device: str = option("auto", "cpu, cuda or cuda:N. auto is CUDA where there is one.")
    precision: str = option(
        "auto",
        "Number type of the networks. auto is float16 on CUDA, bfloat16 on a CPU that has it natively, else float32.",
        choices=("auto", "float32", "float16", "bfloat16"),
    )
    resolution: int = option(
        -1,
        "The model's longer side in pixels. 0 is the input's own, -1 the size that suits the model.",
        limits=(-1, 2048),
    )
    steps: int = option(0, "Denoising steps of a diffusion model. 0 is the checkpoint's own: 4 or 50.", limits=(0, 999))
    preset: str = option(
        "paper",
        "fast runs a diffusion model in one step, with tiny_autoencoder. Its accuracy is unmeasured.",
        choices=("paper", "fast"),
    )
    tiny_autoencoder: str = option("madebyollin/taesd", "Folder or hub name of the fast preset's autoencoder.")
    compile: bool = option(
        False, "Compile the networks. Needs a C++ compiler, and takes minutes the first time for each image size."
    )
    ensemble: int = option(1, "Diffusion samples a frame, merged by their median.", limits=(1, 32))
    augment: str = option(
        "auto",
        "Also run the model on a mirrored frame, a recoloured one or both, and average. Each doubles its time. "
        "auto is mirror for a compact model, and none for a diffusion model.",
        choices=("auto", "none", "mirror", "colour", "both"),
        live=True,
    )
    seed: int = option(0, "Seed of the diffusion noise, which is the same for every frame.", limits=(0, 2**63 - 1))

    # Metres
    anchor: str = option(
        "auto",
        "What gives depth its scale. auto takes the first that is given and fits.",
        choices=("auto", "depth", "plane", "marker", "distance", "none"),
        live=True,
    )
    table_plane: tuple[float, ...] = option(
        (),
        "The table as a, b, c, d with ax + by + cz + d = 0, in the optical frame and in metres.",
        length=4,
        live=True,
    )
    marker_size_m: float = option(
        0.0, "Side of the black square of a marker that lies on the table. 0 is no marker.", limits=(0, 2), live=True
    )
    marker_family: str = option("apriltag_36h11", "The marker's kind.", choices=_MARKER_FAMILIES, live=True)
    marker_id: int = option(-1, "The marker's number. -1 takes the largest in view.", limits=(-1, 10_000), live=True)
    table_distance_m: float = option(
        0.0, "From the lens to the table along the optical axis. 0 is not measured.", limits=(0, 5), live=True
    )

    # Outputs
    output_size: str = option(
        "auto",
        "Longer side of the outputs in pixels, or full for the input's size. "
        "auto divides the input by the smallest whole number that gives 640 or less.",
        live=True,
    )
    guided_edges: bool = option(False, "Move the model's depth edges onto the picture's when enlarging.", live=True)
    min_confidence: float = option(0.1, "Less confident pixels are NaN in the cloud.", limits=(0, 1), live=True)
    max_range_m: float = option(5.0, "Farther pixels are NaN in the cloud.", limits=(0.05, 100), live=True)
    cloud_stride: int = option(1, "The cloud keeps every Nth row and column.", limits=(1, 16), live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_size not in ("auto", "full") and not (
            self.output_size.isdecimal() and int(self.output_size) >= 16
        ):
            raise SettingError(f"output_size must be auto, full or a number from 16 up, not {self.output_size!r}")
        if self.table_plane and not any(self.table_plane[:3]):
            raise SettingError("table_plane needs a normal: its first three numbers are all 0")


@dataclass(frozen=True)
class FileSettings(Settings, RawFormat):
    """All that it takes to estimate from a file."""


@dataclass(frozen=True)
class StreamSettings(FileSettings):
    """What messages need besides, in the node and in a bag."""

    frame_id: str = option("", "The camera's optical frame, instead of the one that the images name.", live=True)
    stamp: str = option(
        "message",
        "arrival replaces each image's stamp by when it was received or recorded, for a camera with its own clock.",
        choices=("message", "arrival"),
        live=True,
    )
    camera_info_file: str = option("", "ROS calibration file to use instead of the camera_info topic.")
    depth_pose: tuple[float, ...] = option(
        (),
        "The depth camera's optical frame in the polarization camera's, as x, y, z, qx, qy, qz, qw. "
        "Empty looks it up in TF.",
        length=7,
    )
    max_anchor_offset_s: float = option(
        0.1, "A depth image whose stamp is further than this from the frame's is not used.", limits=(0, 3600), live=True
    )
    table_frame: str = option("", "A TF frame whose xy plane is the table, for a camera that moves.", live=True)
    steady: bool = option(True, "Average depth over frames while nothing in the picture moves.", live=True)
    depth_encoding: str = option(
        "32FC1", "~/depth in metres, or in millimetres with 0 for unknown.", choices=("32FC1", "16UC1"), live=True
    )
    cloud_fields: str = option(
        "all",
        "The fields of ~/points. GPD uses normals only from xyz_normals.",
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
    on_request: bool = option(False, "Compute only when ~/estimate is called.", live=True)
    autostart: bool = option(True, "Configure and activate without a lifecycle manager.")


@dataclass(frozen=True)
class BagSettings(StreamSettings):
    image_topic: str = option("", "The raw images. Empty takes the bag's only candidate.")
    depth_topic: str = option("", "A depth camera's images. Empty takes the bag's only candidate.")
    camera_info_topic: str = option("", "Empty is camera_info beside image_topic.")
    depth_info_topic: str = option("", "Empty is camera_info beside depth_topic.")
    outputs: str = option("depth points confidence transparency camera_info", "The topics to write under /cdpr.")

    @property
    def output_names(self) -> list[str]:
        return list(dict.fromkeys(self.outputs.replace(",", " ").split()))
