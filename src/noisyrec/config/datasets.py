"""The built-in datasets: where each lies, how it is laid out, and what the papers do with it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noisyrec.config import presets
from noisyrec.models.recbole import settings as recbole


@dataclass(frozen=True)
class Download:
    url: str
    # None where the user has to fetch the files by hand.
    checksum: str | None
    # Where it goes, under the downloads' folder.
    filename: str


@dataclass(frozen=True)
class Member:
    """Describes a file in the publisher's folder or archive."""

    filename: str
    separator: str
    fields: tuple[str, ...]
    header: bool = False
    # Attributes that every user in this file has.
    labels: dict[str, str] = field(default_factory=dict)
    encoding: str | None = None


@dataclass(frozen=True)
class BuiltIn:
    rows: Member
    feedback: str
    # Where it comes from without a `path`: the web, or a RecBole file in a package.
    origin: Download | Callable[[], Path]
    presets: presets.Presets
    users: tuple[Member, ...] = ()
    groups: tuple[str, ...] = ()
    # Its list of films, from which `data.films` takes the title, the genres and the year.
    films: Member | None = None
    # Over the defaults of `holdout`, and over those of `user-folds`.
    pruning: dict[str, Any] = field(default_factory=dict)
    user_folds: dict[str, int] = field(default_factory=dict)
    # The published users, items and interactions: of the positives, and of all rows.
    positives: tuple[int, ...] = ()
    whole: tuple[int, ...] = ()


def _from(url: str, checksum: str) -> Download:
    return Download(url, checksum, url.rpartition("/")[2])


_MOVIELENS = ("user", "item", "rating", "time")
FILM_FEATURES = {"genres": "tags", "year": "number"}
# ML-100K has a column of 0 and 1 for each.
GENRES = (
    "unknown action adventure animation children's comedy crime documentary drama fantasy "
    "film-noir horror musical mystery romance sci-fi thriller war western"
).split()

DATASETS = {
    "ml-100k": BuiltIn(
        Member("u.data", "\t", _MOVIELENS),
        "ratings",
        lambda: recbole.package_folder() / "dataset_example" / "ml-100k" / "ml-100k.inter",
        presets.ML_100K,
        users=(Member("u.user", "|", ("user", "age", "gender", "occupation", "zip_code")),),
        groups=("gender", "age"),
        films=Member(
            "u.item", "|", ("item", "title", "date", "video", "url", *GENRES), encoding="latin-1"
        ),
        positives=(942, 1_447, 55_375),
        whole=(943, 1_682, 100_000),
    ),
    "ml-1m": BuiltIn(
        Member("ratings.dat", "::", _MOVIELENS),
        "ratings",
        _from(
            "https://files.grouplens.org/datasets/movielens/ml-1m.zip",
            "md5:c4d9eecfca2ab87c1945afe126590906",
        ),
        presets.ML_1M,
        users=(Member("users.dat", "::", ("user", "gender", "age", "occupation", "zip_code")),),
        groups=("gender", "age"),
        films=Member("movies.dat", "::", ("item", "title", "genres"), encoding="latin-1"),
        positives=(6_038, 3_533, 575_281),
        whole=(6_040, 3_706, 1_000_209),
    ),
    "lastfm-2k": BuiltIn(
        Member("user_artists.dat", "\t", ("user", "item", "count"), header=True),
        "counts",
        _from(
            "https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip",
            "md5:296d61afe4e8632b173fc2dd3be20ce2",
        ),
        presets.OWN_DATA,
        whole=(1_892, 17_632, 92_834),
    ),
    "lastfm-360k": BuiltIn(
        Member("usersha1-artmbid-artname-plays.tsv", "\t", ("user", "item", "item_name", "count")),
        "counts",
        _from(
            "https://zenodo.org/records/6090214/files/lastfm-dataset-360K.tar.gz",
            "md5:635e6ed3fc873aa4ba33aba0ebce02b1",
        ),
        presets.LASTFM_360K,
        users=(
            Member("usersha1-profile.tsv", "\t", ("user", "gender", "age", "country", "signup")),
        ),
        groups=("gender", "age"),
        user_folds={"test_users": 25_000, "min_rows": 10},
        whole=(359_347, 294_015),
    ),
    "lfm-user-groups": BuiltIn(
        Member("user_events.txt", "\t", ("user", "item", "album", "track", "time")),
        "counts",
        Download("https://doi.org/10.5281/zenodo.3475975", None, "lfm-user-groups"),
        presets.LFM_USER_GROUPS,
        users=tuple(
            Member(
                f"{level}_main_users.txt",
                ",",
                ("user", "mainstreaminess_score"),
                header=True,
                labels={"mainstreaminess": level},
            )
            for level in ("low", "medium", "high")
        ),
        groups=("mainstreaminess",),
        positives=(2_999, 78_799, 348_437),
        whole=(3_000, 352_805, 1_755_361),
    ),
    "amazon-grocery": BuiltIn(
        Member("Grocery_and_Gourmet_Food.csv", ",", ("item", "user", "rating", "time")),
        "ratings",
        _from(
            "https://mcauleylab.ucsd.edu/public_datasets/data/amazon_v2/categoryFilesSmall/"
            "Grocery_and_Gourmet_Food.csv",
            "sha256:9652d130382a3f1fcbfffffcaf3b8474e2649be034fbea8b0281b78424b65d40",
        ),
        presets.GROCERY,
        # The authors counted a repeated review as a row of its own.
        pruning={"min_item_interactions": 5, "merge_last": True},
        positives=(3_222, 6_839, 72_176),
    ),
}
