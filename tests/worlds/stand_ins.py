"""Files in the official layouts of the standard sets. An image's first values are its factors' levels."""

import gzip
import io
import tarfile

import numpy as np


def levels(*sizes):
    return np.indices(sizes, np.uint8).reshape(len(sizes), -1).T


def painted(rows, shape):
    images = np.zeros((len(rows), np.prod(shape)), np.uint8)
    images[:, : rows.shape[1]] = rows
    return images.reshape(-1, *shape)


def read_levels(images):
    return images.reshape(len(images), -1)[:, :7].astype(float)


def dsprites(folder):
    rows = levels(3, 6, 40, 32, 32)
    classes = np.column_stack([np.zeros(len(rows), np.uint8), rows])
    metadata = np.array({"pickled": True}, object)
    np.savez(folder / "dsprites.npz", metadata=metadata, imgs=painted(rows, (3, 3)), latents_classes=classes)
    return folder / "dsprites.npz"


def dsprites_hdf5(folder):
    import h5py

    rows = levels(3, 6, 4, 5, 5)
    with h5py.File(folder / "dsprites.hdf5", "w") as file:
        file["imgs"], file["latents/classes"] = painted(rows, (8, 8)), np.insert(rows, 0, 0, axis=1)
    return folder / "dsprites.hdf5"


def shapes3d(folder):
    import h5py

    rows = levels(5, 4, 3, 8, 4, 15)
    with h5py.File(folder / "3dshapes.h5", "w") as file:
        file.create_dataset(
            "images", data=painted(rows, (2, 2, 3)), chunks=(7000, 1, 2, 1), compression="gzip"
        )
        file["labels"] = rows * [0.1, 0.1, 0.1, 0.5 / 7, 1, 60 / 14] + [0, 0, 0, 0.75, 0, -30]
    return folder / "3dshapes.h5"


def mpi3d(folder, kinds=6):
    np.savez(folder / "mpi3d_toy.npz", images=painted(levels(kinds, kinds, 2, 3, 3, 40, 40), (1, 3, 3)))
    return folder / "mpi3d_toy.npz"


def mpi3d_first_release(folder):
    return mpi3d(folder, kinds=4)


def cars3d(folder):
    from scipy.io import savemat

    images = painted(levels(4, 24, 5), (2, 2, 3)).reshape(4, 24, 5, 2, 2, 3)
    with tarfile.open(folder / "analogy.tar.gz", "w:gz") as archive:
        for name, car in [*((f"cars/car_{n:03}_mesh", n) for n in (3, 0, 4, 1, 2)), ("sprites/sprites_0", 0)]:
            savemat(buffer := io.BytesIO(), {"im": images[:, :, car].transpose(2, 3, 4, 1, 0)})
            member = tarfile.TarInfo(f"data/{name}.mat")
            member.size = buffer.tell()
            archive.addfile(member, io.BytesIO(buffer.getvalue()))
    return folder / "analogy.tar.gz"


def cars3d_folder(folder):
    with tarfile.open(cars3d(folder)) as archive:
        archive.extractall(folder, filter="data")
    return folder / "data"


def smallnorb(folder):
    """The fifth value of an image is its toy, and the right camera's images are white."""
    rows = np.random.default_rng(0).permutation(levels(5, 9, 18, 6, 10))
    for name, toys in (("5x46789-training", [4, 6, 7, 8, 9]), ("5x01235-testing", [0, 1, 2, 3, 5])):
        part = rows[np.isin(rows[:, 4], toys)]
        left = painted(part, (3, 3))
        info = part[:, [4, 1, 2, 3]].astype("<i4") * np.array([1, 1, 2, 1], "<i4")
        matrices = {"dat": np.stack([left, left | 255], 1), "cat": part[:, 0].astype("<i4"), "info": info}
        for kind, matrix in matrices.items():
            header = [507333717 if kind == "dat" else 507333716, matrix.ndim, *matrix.shape, 1, 1]
            words = np.array(header[: 2 + max(3, matrix.ndim)], "<i4")
            contents = gzip.compress(words.tobytes() + matrix.tobytes(), 1)
            (folder / f"smallnorb-{name}-{kind}.mat.gz").write_bytes(contents)
    return folder
