"""The five standard image sets. Each says where its official files are, and how they are laid out."""

import gzip
import io
import math
import tarfile
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import IO, ClassVar, Literal, cast

import numpy as np

from pipeline.core import Encoder, InputError
from pipeline.core.arrays import Array, blocks
from pipeline.core.errors import missing_extra
from pipeline.files.arrays import open_arrays
from pipeline.worlds.stored_grid import StoredGrid, contents_of, named_array, rows_by_factors, rows_in_order
from pipeline.worlds.unpacked import Contents, Download, UnpackedGrid, cache_folder, downloaded, unpacked

SIDE = 64  # papers shrink larger images to this


@dataclass(frozen=True, kw_only=True)
class Benchmark(StoredGrid):
    """A standard set, which is downloaded unless `path` is given."""

    official_sizes: ClassVar[Mapping[str, int]]
    official_shape: ClassVar[tuple[int, ...]] = (SIDE, SIDE, 3)
    unordered: ClassVar[Sequence[str]]

    @abstractmethod
    def downloads(self) -> Sequence[Download]:
        """Return the official files, in the order in which `read` takes them."""

    def factor_sizes(self) -> Mapping[str, int]:
        if self.path is None:
            return self.official_sizes
        return dict(zip(self.official_sizes, self.grid.row_numbers.shape, strict=False))

    def unordered_factors(self) -> Sequence[str]:
        return self.unordered

    def observation_shape(self) -> tuple[int, ...]:
        return self.official_shape if self.path is None else super().observation_shape()

    def check(self, encoder: Encoder) -> Sequence[str]:
        lines = [*super().check(encoder)]
        if (sizes := self.factor_sizes()) != self.official_sizes:
            given, official = (" x ".join(map(str, each.values())) for each in (sizes, self.official_sizes))
            lines.append(f"{self.path} is a grid of {given}. The official one is {official}.")
        return lines

    def fetch(self) -> None:
        _ = self.grid

    def unpack(self) -> UnpackedGrid:
        if self.path is not None:
            return super().unpack()
        downloads = self.downloads()
        folder = cache_folder() / f"{type(self).__name__.lower()}-{downloads[0].checksum[-8:]}"

        def read() -> Contents:
            return self.checked_contents([downloaded(download, folder) for download in downloads])

        return unpacked(folder, [download.checksum for download in downloads], read)

    def labelled(self, path: Path, images_key: str, *label_keys: str) -> Contents:
        """Return the grid of a file whose labels end in a column for each factor."""
        arrays, factors = open_arrays(path), len(self.official_sizes)
        images, labels = named_array(arrays, images_key), named_array(arrays, *label_keys).load()
        if labels.ndim != 2 or labels.shape[1] < factors:
            raise ValueError(
                f"its labels have shape {labels.shape}, not a column for each of {factors} factors"
            )
        return contents_of(images, rows_by_factors(labels[:, -factors:]))


@dataclass(frozen=True, kw_only=True)
class Dsprites(Benchmark):
    """dSprites (Matthey et al. 2017): white shapes on black, as pixels of 0 or 1."""

    official_sizes: ClassVar = {"shape": 3, "scale": 6, "orientation": 40, "x": 32, "y": 32}
    official_shape = (SIDE, SIDE)
    unordered = ("shape",)
    default_pair = ("x", "y")
    expected = "dSprites' npz or hdf5 file, with `imgs` and the `latents_classes` of a full grid"

    def downloads(self) -> Sequence[Download]:
        folder = "https://raw.githubusercontent.com/google-deepmind/dsprites-dataset/master"
        name = "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
        return [Download(f"{folder}/{name}", "md5:7da33b31b13a06f4b04a70402ce90c2e")]

    def read(self, files: Sequence[Path]) -> Contents:
        return self.labelled(files[0], "imgs", "latents_classes", "latents/classes")


@dataclass(frozen=True, kw_only=True)
class Shapes3d(Benchmark):
    """Shapes3D (Burgess & Kim 2018): a coloured object in a coloured room."""

    official_sizes: ClassVar = {
        **{"floor_hue": 10, "wall_hue": 10, "object_hue": 10},
        **{"scale": 8, "shape": 4, "orientation": 15},
    }
    unordered = ("shape",)
    expected = "3dshapes.h5, with `images` and the six `labels` of a full grid"

    def downloads(self) -> Sequence[Download]:
        if find_spec("h5py") is None:
            raise missing_extra("world=shapes3d", "hdf5")
        address = "https://storage.googleapis.com/3d-shapes/3dshapes.h5"
        return [Download(address, "md5:099a2078d58cec4daad0702c55d06868")]

    def read(self, files: Sequence[Path]) -> Contents:
        return self.labelled(files[0], "images", "labels")


@dataclass(frozen=True, kw_only=True)
class Mpi3d(Benchmark):
    """MPI3D (Gondal et al. 2019): an object on a robot's arm. The order of its rows gives the factors."""

    variant: Literal["toy", "realistic", "real"] | None = None  # which to download; None is toy

    official_sizes: ClassVar = {
        **{"color": 6, "shape": 6, "size": 2, "camera_height": 3, "background": 3},
        **{"horizontal": 40, "vertical": 40},
    }
    unordered = ("color", "shape", "background")
    expected = "an npz file of MPI3D, whose `images` have 1,036,800 rows, or 460,800 in its first release"
    checksums: ClassVar = {
        "toy": "md5:55889cb7c7dfc655d6e0277beee88868",
        "realistic": "md5:59a6225b88b635365f70c91b3e52f70f",
        "real": "md5:0f33f609918fb5c97996692f91129802",
    }

    def __post_init__(self) -> None:
        if self.variant and self.path:
            raise InputError("world.variant only chooses what to download, so remove it or world.path.")

    def downloads(self) -> Sequence[Download]:
        folder = "https://storage.googleapis.com/disentanglement_dataset/Final_Dataset"
        variant = self.variant or "toy"
        return [Download(f"{folder}/mpi3d_{variant}.npz", self.checksums[variant])]

    def read(self, files: Sequence[Path]) -> Contents:
        images, sizes = named_array(open_arrays(files[0]), "images"), [*self.official_sizes.values()]
        first_release = [4, 4, *sizes[2:]]
        is_first_release = images.shape[0] == math.prod(first_release)
        return contents_of(images, rows_in_order(first_release if is_first_release else sizes))


@dataclass(frozen=True, kw_only=True)
class Cars3d(Benchmark):
    """Cars3D (Reed et al. 2015): 183 cars, numbered in the order of their files' names."""

    official_sizes: ClassVar = {"elevation": 4, "azimuth": 24, "car": 183}
    unordered = ("car",)
    expected = (
        "nips2015-analogy-data.tar.gz or its folder data/cars, with a .mat file for each car whose `im` has "
        "shape (height, width, 3, 24, 4)"
    )

    def downloads(self) -> Sequence[Download]:
        address = "http://www.scottreed.info/files/nips2015-analogy-data.tar.gz"
        return [Download(address, "md5:4e866a7919c1beedf53964e6f7a23686")]

    def files_at(self, path: Path) -> Sequence[Path]:
        if not path.is_dir():
            return [path]
        return sorted(path.glob("**/cars/[!.]*.mat")) or sorted(path.glob("[!.]*.mat"))

    def read(self, files: Sequence[Path]) -> Contents:
        names = [name for name, _ in _car_files(files)]
        if len(names) < 2:
            raise ValueError(f"the number of cars in it is {len(names)}")
        by_car = rows_in_order([len(names), 4, 24])[np.argsort(names)]
        return Contents(by_car.transpose(1, 2, 0), (_car_views(*car) for car in _car_files(files)))


@dataclass(frozen=True, kw_only=True)
class SmallNorb(Benchmark):
    """smallNORB (LeCun et al. 2004): the left camera's photographs of toys, ten in each category.

    As in disentanglement_lib, which of the ten an image shows is drawn at random and is not scored.
    """

    official_sizes: ClassVar = {"category": 5, "elevation": 9, "azimuth": 18, "lighting": 6}
    official_shape = (SIDE, SIDE)
    unordered = ("category", "lighting")
    expected = "a folder with the files smallnorb-*-dat.mat, -cat.mat and -info.mat, which may be gzipped"
    checksums: ClassVar = {
        "5x01235x9x18x6x2x96x96-testing-dat": "md5:e4ad715691ed5a3a5f138751a4ceb071",
        "5x01235x9x18x6x2x96x96-testing-cat": "md5:5aa791cd7e6016cf957ce9bdb93b8603",
        "5x01235x9x18x6x2x96x96-testing-info": "md5:a9454f3864d7fd4bb3ea7fc3eb84924e",
        "5x46789x9x18x6x2x96x96-training-dat": "md5:66054832f9accfe74a0f4c36a75bc0a2",
        "5x46789x9x18x6x2x96x96-training-cat": "md5:23c8b86101fbf0904a000b43d3ed2fd9",
        "5x46789x9x18x6x2x96x96-training-info": "md5:51dee1210a742582ff607dfd94e332e3",
    }

    def downloads(self) -> Sequence[Download]:
        folder = "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small"
        return [Download(f"{folder}/smallnorb-{part}.mat.gz", md5) for part, md5 in self.checksums.items()]

    def files_at(self, path: Path) -> Sequence[Path]:
        # Where a file is there both gzipped and not, the latter is read.
        named = {
            file.name.removesuffix(".gz"): file for end in (".gz", "") for file in path.glob(f"*.mat{end}")
        }
        stems = sorted(name.removesuffix("dat.mat") for name in named if name.endswith("-dat.mat"))
        wanted = [f"{stem}{part}.mat" for stem in stems for part in ("dat", "cat", "info")]
        if missing := [name for name in wanted if name not in named]:
            raise ValueError(f"it lacks {missing[0]}")
        return [named[name] for name in wanted]

    def read(self, files: Sequence[Path]) -> Contents:
        category, info = (
            np.concatenate([block for file in files[part::3] for block in _norb_blocks(file)])
            for part in (1, 2)
        )
        if info.shape != (len(category), 4):
            raise ValueError(f"its info has shape {info.shape} for {len(category):,} categories")
        row_numbers = rows_by_factors(np.column_stack([category, info[:, 1:], info[:, 0]]))  # the toy last
        left_images = (_shrunk(block[:, 0]) for file in files[::3] for block in _norb_blocks(file))
        return Contents(row_numbers, left_images)

    def row_numbers(self, levels: Array) -> Array:
        # `observe` has no generator, so the toys are drawn from a seed that the whole batch decides.
        rng = np.random.default_rng(zlib.crc32(levels.tobytes()))
        toys = rng.integers(self.grid.row_numbers.shape[-1], size=len(levels))
        return self.grid.row_numbers[*levels.T, toys]


def _car_files(files: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the contents of each car's file, from the files themselves or from one archive."""
    if files[0].suffix == ".mat":
        yield from ((file.name, file.read_bytes()) for file in files)
        return
    with tarfile.open(files[0], "r|*") as archive:
        for member in archive:
            if member.isfile() and (path := PurePosixPath(member.name)).match("cars/[!.]*.mat"):
                yield path.name, cast(IO[bytes], archive.extractfile(member)).read()


def _car_views(name: str, contents: bytes) -> Array:
    """Return one car's images, with the elevation changing slowest."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        views = loadmat(io.BytesIO(contents), variable_names=["im"]).get("im", np.empty(0))
    except (MatReadError, ValueError, OSError, NotImplementedError, IndexError) as error:
        raise ValueError(f"{name} cannot be read as a MATLAB file ({error})") from error
    if views.shape[2:] != (3, 24, 4):
        raise ValueError(f"`im` in {name} has shape {views.shape}")
    return _shrunk(views.transpose(4, 3, 0, 1, 2).reshape(-1, *views.shape[:3]))


def _norb_blocks(path: Path) -> Iterator[Array]:
    """Yield the rows of a smallNORB matrix: int32 words for its type, rank and sizes, and then the data."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        kind, rank = np.frombuffer(file.read(8), "<i4").tolist()
        types: dict[int, np.dtype] = {0x1E3D4C55: np.dtype("u1"), 0x1E3D4C54: np.dtype("<i4")}
        dtype = types.get(kind)
        if dtype is None or rank not in (1, 2, 4) or (rank == 4) != ("-dat." in path.name):
            raise ValueError(f"{path.name} does not start as such a matrix does")
        rows, *row_shape = np.frombuffer(file.read(4 * max(3, rank)), "<i4")[:rank].tolist()
        for part in blocks(rows, math.prod(row_shape)):
            shape = (part.stop - part.start, *row_shape)
            yield np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _shrunk(images: Array) -> Array:
    """Return images of bytes at 64 x 64 if they are larger, by the filter that disentanglement_lib uses."""
    from PIL import Image

    if images.dtype != np.uint8:
        raise ValueError(f"its images are {images.dtype}, not bytes")
    if min(images.shape[1:3]) <= SIDE:
        return images
    return np.stack(
        [
            np.asarray(Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.LANCZOS))
            for image in images
        ]
    )
