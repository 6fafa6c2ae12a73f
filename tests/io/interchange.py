"""Files as NumPy and the safetensors package write and read them.

interchange.py write         makes the files in the current folder
interchange.py check SUFFIX  requires that each has a copy, NAME + SUFFIX, of equal contents
"""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import safetensors.numpy

REAL = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


class Unseekable(io.BytesIO):
    def tell(self):
        raise OSError


def arrays(dtypes):
    rng = np.random.default_rng(0)
    made = {dtype: rng.integers(0, 100, (3, 1, 5)).astype(dtype) for dtype in dtypes}
    return made | {
        'größe "x"/a.b': np.array(2.5),
        "empty": np.zeros((0, 3), "f4"),
        "several chunks": rng.standard_normal(200_000),
        "zeros": np.zeros(3_000_000, "u1"),
    }


def write():
    members = arrays([*REAL, "c8", "c16", ">i4"]) | {"fortran": np.arange(6).reshape(2, 3).T}
    np.savez("stored.npz", **members)
    np.savez_compressed("deflated.npz", **members)
    np.savez("empty.npz")
    # Written to a pipe, the local headers have no sizes.
    pipe = Unseekable()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"a comment"
        for name, array in members.items():
            with archive.open(name + ".npy", "w", force_zip64=True) as member:
                np.save(member, array)
    Path("streamed.npz").write_bytes(pipe.getvalue())
    safetensors.numpy.save_file(arrays([*REAL, "c8"]), "model.safetensors", {"about": "a test"})
    safetensors.numpy.save_file({}, "empty.safetensors")
    np.savez("mixed", kept=[1], words=["a"], objects=np.array([{}]), rows=np.zeros(1, "i4,f4"))
    Path("mixed.npz").rename("mixed.zip")


def check(suffix):
    for pattern, load in [("*.npz", np.load), ("*.safetensors", safetensors.numpy.load_file)]:
        for path in Path().glob(pattern):
            theirs, ours = load(str(path)), load(str(path) + suffix)
            assert sorted(theirs) == sorted(ours), path
            for name in theirs:
                native = theirs[name].astype(theirs[name].dtype.newbyteorder("="))
                np.testing.assert_array_equal(ours[name], native, strict=True)
            print("same:", path)


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])
