"""Copy a trained compact model into the package, after `cdpr quantize`: bundle_weights.py MODEL_FOLDER"""

import shutil
import sys
from pathlib import Path

from cdpr_ros.models.compact.checkpoint import CompactConfig
from cdpr_ros.models.compact.quantization import RANGES_FILE
from cdpr_ros.models.storage import load_config, load_weights, quantized, save_model

if __name__ == "__main__":
    trained, bundled = Path(sys.argv[1]), Path(__file__).parents[1] / "cdpr_ros" / "models" / "compact" / "weights"
    shutil.copy(trained / RANGES_FILE, bundled)
    save_model(bundled, load_config(trained, CompactConfig), quantized(load_weights(trained)))
