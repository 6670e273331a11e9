"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
BigIntegers = NDArray[np.object_]

UNIT_ROUNDOFF = 2.0**-53
