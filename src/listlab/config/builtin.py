"""The built-in datasets: their settings, files and addresses."""

from dataclasses import dataclass
from typing import Any

_GITHUB = "https://raw.githubusercontent.com"
_HE = (
    f"{_GITHUB}/heyunh2015/ListContinuation_WSDM2020/bc61c20b4a8b3bd4db67974b4ed1578409e79822/data"
)
_KGAT = (
    f"{_GITHUB}/xiangwang1223/knowledge_graph_attention_network/"
    "c03737be46ac26a0b5431efe149828e982ffbbfb/Data"
)
_HGB = (
    f"{_GITHUB}/zhitaohe-polimi/Master_thesis/0f155675c51651d35cf606001bef97c9dca3eedc/"
    "Conferences/HGB/HGB_github/baseline/Data"
)
_RECBOLE = (
    f"{_GITHUB}/RUCAIBox/RecBole/7b02be5ec80a88310f2d04a27a82adfcbb5dc211/recbole/dataset_example"
)
_S3REC = f"{_GITHUB}/RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data"
_SASREC = f"{_GITHUB}/kang205/SASRec/e3738967fddab206d6eeb4fda433e7a7034dd8b1/data"
_LIGHTGCN = f"{_GITHUB}/gusye1234/LightGCN-PyTorch/947ca2b3b1d2d3545b114145710cb06c4e57b3d2/data"

# By path under `raw_dir`. The Goodreads, Spotify and Zhihu zips have no known checksum.
SHA256 = {
    "amazon-book/kg_final.txt.zip": (
        "ae1adad6c59ac2faf46066fb03b680a8a93db60588fcc63fdb0670df0f32161a"
    ),
    "amazon-book/test.txt": "f47eff9d35fb95c07d74251a991478a84095ce6c5969b0dafcb4afe99fc716ec",
    "amazon-book/train.txt": "4d10106bb06a77e11df660429903c0067aeb85b86431807836b0d8b7edc30c38",
    "aotm/AotM.txt.zip": "5e8dbe6f232cf17fdaaf5ab5fb29a5957be6ff88e7e746d3c6f5e10320ac5ed0",
    "aotm/AotM_creator_list.dict": (
        "9321493eb6a63838c076adb889b6eb3df73ca5c3687600e77cf9ad53eae385aa"
    ),
    "beauty/Beauty.txt": "226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8",
    "beauty/Beauty_item2attributes.json": (
        "129e40f67486f6877eff0f5318cfa8530ee8ac23d8b0d1de04e1bb7a2ba0b2d4"
    ),
    "goodreads/Goodreads_creator_list.dict": (
        "073d20b0a5588ad7ab3f1d122be5833d3330a29005fa50d76ed80701a5ddac1a"
    ),
    "gowalla/test.txt": "099a2a73924e4b754dc6efd730d764f492321b53c38eb93298850c83acf57be3",
    "gowalla/train.txt": "7244696fdeb23911319cf7b689f2e15a3c4c92549c873a5677b44e3f13cc3e62",
    "last-fm/kg_final.txt": "8e3c22a89543f8827fb056044774474f9a9dddd9ff648a264b8ea316807c1f54",
    "last-fm/test.txt": "bb79750f3a034e5ce5bc4aa8541cdc9d456ea51158f0059f84167942bd9837b2",
    "last-fm/train.txt": "b3584137980a372a39ce19ce593fafdfc211089ca1e881493b195ad680f9c644",
    "ml-100k/ml-100k.inter": "4edb74e2a81178c2ba9ff381495f754f996c4aea351b1272ca36b43da0935eff",
    "ml-100k/ml-100k.kg": "200a0636fa07c218119a42e5bac7aa3e26e3665a6f919c1b22909bd412b14779",
    "ml-100k/ml-100k.link": "524dca2c3d62619688ab99b3ec53ea2acb9b64d38eafec3e02bdd0dc6bb7d948",
    "ml-1m/ml-1m.txt": "b725f3acb3986fe3130bffd1e77a74d182a1f51799567a236dbd60270f95b0a2",
    "movie-lens/kg_final.txt": "06e6d91b6d9d60840b75af161f5160e8c49458ef7601bbadfae70ca3939e7a59",
    "movie-lens/test.txt": "71c911c115488276a0667f1781c4edbc30965a681eba539dfc69970a847dd5dd",
    "movie-lens/train.txt": "02a383ff9574df150e1ede373309990b8f50a5fa81382a6a3bde303590cffe56",
    "sports/Sports_and_Outdoors.txt": (
        "2a095e0648872beb9982408958290f5d655db5be2911c3756b5446de9f0b8de2"
    ),
    "sports/Sports_and_Outdoors_item2attributes.json": (
        "7fb10733ac4f1811384a52144cdefa7fcc7536fa80a7232c5da9bd789155c34b"
    ),
    "spotify/Spotify_creator_list.dict": (
        "e337e4ec59cdd4e4c303372e46f6873fee15d6a59d9c3529307993cc41176f38"
    ),
    "toys/Toys_and_Games.txt": "176c680c688d497598c4a89a03b402c0fe78d795e5db335c2e78dd5f2d778a3f",
    "toys/Toys_and_Games_item2attributes.json": (
        "d371acd25101eedac04afc727626464b7acec770c4eda708705d51eb76eb1ad0"
    ),
    "yelp2018/kg_final.txt.zip": (
        "c92ffbf82253e8e75e12a14c66e28d1e7bfe8f5746a5e72ae6d48dbde3779444"
    ),
    "yelp2018/test.txt": "ad1034bf609176893abcce4b7b9266d9f02fcc05e13966aa078b432df02a78f0",
    "yelp2018/train.txt": "f6a2137d1152aeec5f888ea5d6aff51fc627bb9e40067015103673e980d4382a",
    "zhihu/Zhihu_creator_list.dict": (
        "3a30c5deafcf11758f5d5fc2a36f078b7db47688c2b63db9688a0983535d6e27"
    ),
}


@dataclass(frozen=True)
class Builtin:
    definition: dict[str, Any]
    address: str = ""
    folder: str = ""
    files: tuple[str, ...] = ()
    triple_files: tuple[str, ...] = ()
    # Its paper's criterion, for a study that names none.
    select_by: str | None = None
    # Its table of items. An optional one has no address, and is read if it is there.
    item_file: str = ""
    items_optional: bool = False
    # Those of its published figures, beside the usual ones.
    cutoffs: tuple[int, ...] = ()


def _crawl(name: str, stem: str, **subset: int) -> dict[str, Builtin]:
    files = (f"{stem}.txt.zip", f"{stem}_creator_list.dict")
    cut = {"format": "he", "subset": {"min_item_lists": 5, "min_list_items": 5, **subset}}
    return {
        name: Builtin(cut, _HE, name, files, select_by="sampled/ndcg@5"),
        f"{name}-full": Builtin({"format": "he"}, _HE, name, files),
    }


def _kgat(name: str, address: str, triples: str, **more: Any) -> dict[str, Builtin]:
    files = ("train.txt", "test.txt")
    return {name: Builtin({"format": "kgat", **more}, f"{address}/{name}", name, files, (triples,))}


def _amazon(name: str, stem: str) -> dict[str, Builtin]:
    files, items = (f"{stem}.txt",), f"{stem}_item2attributes.json"
    return {
        name: Builtin({"format": "sequences"}, _S3REC, name, files, item_file=items, cutoffs=(10,))
    }


# The four datasets of the HyperTeNet paper.
CRAWLS = ("aotm", "goodreads", "spotify", "zhihu")
BUILTIN = {
    "demo": Builtin({"format": "synthetic"}),
    "demo-topn": Builtin({"format": "synthetic-top-n", "synthetic": {"users": 1000}}),
    **_crawl("aotm", "AotM", owners=1380, min_owner_lists=4),
    # These three draw as many owners as give the rows of the paper's Table II.
    **_crawl("goodreads", "Goodreads", rows=178_178, min_owner_lists=2),
    **_crawl("spotify", "Spotify", rows=318_595, min_owner_lists=4),
    **_crawl("zhihu", "Zhihu", rows=178_208, min_owner_lists=3),
    **_kgat("movie-lens", _HGB, "kg_final.txt"),
    **_kgat("yelp2018", _KGAT, "kg_final.txt.zip"),
    # These two are in order, so a random fifth is far easier to find than what follows a list.
    **_kgat("amazon-book", _KGAT, "kg_final.txt.zip", split={"method": "published-ordered"}),
    **_kgat("last-fm", _KGAT, "kg_final.txt", split={"method": "published-ordered"}),
    "ml-100k": Builtin(
        {"format": "recbole", "min_rating": "any"},
        f"{_RECBOLE}/ml-100k",
        "ml-100k",
        ("ml-100k.inter",),
        ("ml-100k.kg", "ml-100k.link"),
    ),
    **_amazon("beauty", "Beauty"),
    **_amazon("toys", "Toys_and_Games"),
    **_amazon("sports", "Sports_and_Outdoors"),
    "ml-1m": Builtin(
        {"header": False, "separator": " ", "columns": {"list": "1", "item": "2"}},
        _SASREC,
        "ml-1m",
        ("ml-1m.txt",),
        item_file="items.csv",
        items_optional=True,
        cutoffs=(10,),
    ),
    "gowalla": Builtin(
        {"format": "kgat"}, f"{_LIGHTGCN}/gowalla", "gowalla", ("train.txt", "test.txt")
    ),
}
