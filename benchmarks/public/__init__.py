"""The public models, their samples, the peers' recipes and the scorer. None uses quantsat's code.

`prepare` and `peers` run in the Python that has requirements.txt, where quantsat is not installed.
"""

import os

# Set here, as each library reads its switch on import.
os.environ.update(ORT_DISABLE_TELEMETRY="1", NNCF_CI="1", HF_HUB_DISABLE_TELEMETRY="1")
