"""Settings of the factor models, and of popularity, which is one of rank 1."""

from typing import ClassVar

from pydantic import Field

from listlab.config.limits import MAX_LENGTH, MAX_WIDTH
from listlab.config.settings import (
    BFLOAT16_HELP,
    CONTEXT_HELP,
    Card,
    ContextKind,
    ContextSettings,
    GradientSettings,
    IterativeSettings,
    Range,
    Settings,
    Space,
    closed_form,
    on_crawls,
)

_CONTEXTS = ("list", "user", "both")
_NCF = 'He, Liao, Zhang, Nie, Hu and Chua, "Neural Collaborative Filtering"'
_NCF_SEARCH: Space = {
    "width": (16, 32, 64),
    "learning_rate": Range(5e-4, 2e-2, log=True),
    "weight_decay": (0.0, 1e-7, 1e-6, 1e-5),
    "negatives": (4, 8),
    "context": _CONTEXTS,
}


class PopularitySettings(Settings):
    card: ClassVar[Card] = Card(
        "Popularity",
        "",
        "popularity:Popularity",
        name="popularity",
        deterministic=True,
        serves_new_lists=True,
    )


class BprSettings(IterativeSettings):
    card: ClassVar[Card] = Card(
        "BPR",
        (
            'Rendle, Freudenthaler, Gantner and Schmidt-Thieme, "BPR: Bayesian Personalized '
            'Ranking from Implicit Feedback"'
        ),
        "bpr:BPR",
        name="bpr",
        personalised=True,
        search={
            "width": (32, 64, 128),
            "learning_rate": Range(0.01, 0.2, log=True),
            "penalty": Range(1e-3, 0.1, log=True),
            "context": _CONTEXTS,
        },
        presets={
            "top-n": {
                "context": "list",
                "penalty": 0.001,
                "learning_rate": 0.04,
                "init_sd": 0.1,
                "validate_every": 40,
                "max_epochs": 600,
            }
        },
        by_shape={"dense": {"penalty": 0.003}},
    )
    width: int = Field(128, ge=1, le=MAX_WIDTH, description="Embedding size.")
    context: ContextKind = Field("both", description=CONTEXT_HELP)
    learning_rate: float = Field(0.05, gt=0, description="Of plain SGD, one triple at a time.")
    penalty: float = Field(0.02, ge=0, description="Lambda, on the squared rows of a triple.")
    init_sd: float = Field(0.01, gt=0)
    max_epochs: int = Field(1000, ge=1)
    patience: int = Field(2, ge=1)
    validate_every: int = Field(20, ge=1)


class NcfSettings(ContextSettings):
    negatives: int = Field(4, ge=1, le=MAX_LENGTH, description="Per positive.")
    validate_every: int = Field(3, ge=1)


class GmfSettings(NcfSettings):
    card: ClassVar[Card] = Card(
        "GMF",
        _NCF,
        "gmf:GMF",
        name="gmf",
        gpu=True,
        personalised=True,
        search=_NCF_SEARCH,
        presets=on_crawls(
            {"negatives": 4, "learning_rate": 0.003, "decoupled_decay": 0.0, "averaging": 0.0}
        ),
    )
    negatives: int = Field(8, ge=1, le=MAX_LENGTH)
    learning_rate: float = Field(0.01, gt=0)
    decoupled_decay: float = Field(0.3, ge=0)
    averaging: float = Field(0.8, ge=0, lt=1)


class NeumfSettings(NcfSettings):
    card: ClassVar[Card] = Card(
        "NeuMF",
        _NCF,
        "neumf:NeuMF",
        name="neumf",
        gpu=True,
        personalised=True,
        search={**_NCF_SEARCH, "layers": (1, 2, 3)},
    )
    width: int = Field(
        32, ge=1, le=MAX_WIDTH, description="Of the GMF branch, and of the MLP's last layer."
    )
    layers: int = Field(
        2, ge=1, le=6, description="Hidden layers; each is half as wide as its input."
    )
    patience: int = Field(3, ge=1)


_SGD_SEARCH: Space = {
    "width": Range(8, 200, log=True),
    "learning_rate": Range(1e-3, 0.1, log=True),
    "penalty": Range(1e-4, 0.1, log=True),
    "negative_share": Range(0.5, 0.98),
    "biases": (True, False),
}


_SGD_TOP_N = {"learning_rate": 0.05, "negative_share": 0.92, "averaging": 0.9, "patience": 2}


_KOREN = (
    'Koren, "Factorization Meets the Neighborhood: a Multifaceted Collaborative Filtering Model"'
)


class PureSvdSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "PureSVD",
        (
            'Cremonesi, Koren and Turrin, "Performance of Recommender Algorithms on Top-N '
            'Recommendation Tasks"'
        ),
        "pure_svd:PureSVD",
        name="pure-svd",
        search={"rank": Range(1, 350, log=True)},
        presets={"movie-lens": {"rank": 4}},
        # As the rank nears the number of items, V V' becomes the identity.
        by_shape={"narrow": {"rank": 32}},
    )
    rank: int = Field(128, ge=1)


class SpectralSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "Spectral",
        "This project",
        "spectral:Spectral",
        name="spectral",
        personalised=True,
        graph=True,
        search={
            "rank": (64, 128, 256, 512),
            "power": Range(0.0, 6.0),
            "owner_share": Range(0.0, 2.0),
            "decay": Range(0.6, 1.0),
            "popularity": Range(0.0, 1.0),
        },
    )
    rank: int = Field(256, ge=1)
    power: float = Field(
        1.0,
        ge=0,
        description="Singular vectors are weighted by their singular value to this power.",
    )
    owner_weight: float = Field(1.0, ge=0, description="Of the owner-item matrix in the stack.")
    owner_share: float = Field(
        1.0,
        ge=0,
        description="Of the owner's vector in a query, beside the list's; each has length 1.",
    )
    decay: float = Field(
        0.85, gt=0, le=1, description="The j-th latest item of a list weighs decay ** j."
    )
    popularity: float = Field(
        0.1, ge=0, description="A candidate's vector has length (1 + its count) ** popularity."
    )


class IalsSettings(IterativeSettings):
    card: ClassVar[Card] = Card(
        "iALS",
        'Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets"',
        "ials:IALS",
        name="ials",
        search={
            "width": Range(8, 200, log=True),
            "alpha": Range(0.1, 50.0, log=True),
            "penalty": Range(1e-2, 300.0, log=True),
        },
        presets={
            "lists": {"width": 128, "alpha": 40, "penalty": 60},
            "movie-lens": {"alpha": 5, "penalty": 100},
        },
    )
    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Embedding size.")
    alpha: float = Field(20, ge=0, description="A seen pair has confidence 1 + alpha.")
    penalty: float = Field(30, ge=0)
    max_epochs: int = Field(100, ge=1)
    validate_every: int = Field(3, ge=1)
    patience: int = Field(2, ge=1)


class SquaredErrorSettings(IterativeSettings):
    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Embedding size.")
    learning_rate: float = Field(0.02, gt=0)
    penalty: float = Field(0.01, ge=0)
    negative_share: float = Field(
        0.8, gt=0, lt=1, description="Of the samples, those with an unseen item."
    )
    biases: bool = False
    init_sd: float = Field(0.02, gt=0)
    max_epochs: int = Field(500, ge=1, description="An epoch is as many samples as there are rows.")
    validate_every: int = Field(20, ge=1)
    patience: int = Field(3, ge=1)


class SvdppSettings(SquaredErrorSettings):
    card: ClassVar[Card] = Card(
        "SVD++",
        _KOREN,
        "svdpp:SVDpp",
        name="svdpp",
        search=_SGD_SEARCH,
        presets={"top-n": {**_SGD_TOP_N, "penalty": 0.007}},
    )
    implicit_term: bool = Field(
        False,
        description=(
            "Koren's sum over the list's items. The thesis's code has none: its SVD++ is FunkSVD."
        ),
    )


class AsysvdSettings(SquaredErrorSettings):
    card: ClassVar[Card] = Card(
        "AsySVD",
        _KOREN,
        "asysvd:AsySVD",
        name="asysvd",
        serves_new_lists=True,
        reads_history=True,
        search=_SGD_SEARCH,
        presets={"top-n": {**_SGD_TOP_N, "penalty": 0.005}},
    )


class MultVaeSettings(GradientSettings):
    card: ClassVar[Card] = Card(
        "Mult-VAE",
        (
            'Liang, Krishnan, Hoffman and Jebara, "Variational Autoencoders for Collaborative '
            'Filtering"'
        ),
        "mult_vae:MultVAE",
        name="mult-vae",
        gpu=True,
        serves_new_lists=True,
        reads_history=True,
        search={
            "learning_rate": Range(5e-4, 5e-3, log=True),
            "dropout": (0.3, 0.5, 0.7),
            "beta": Range(0.05, 1.0, log=True),
        },
    )
    width: int = Field(200, ge=1, le=MAX_WIDTH, description="The size of z.")
    hidden: int = Field(600, ge=1, le=MAX_WIDTH)
    dropout: float = Field(0.5, ge=0, lt=1, description="Of a list's items.")
    beta: float = Field(0.2, ge=0, description="The divergence's final weight.")
    anneal_steps: int = Field(200, ge=1, description="Steps until it is reached.")
    bfloat16: bool = Field(True, description=BFLOAT16_HELP)
    learning_rate: float = Field(0.001, gt=0)
    batch_size: int = Field(500, ge=1, description="Lists per step.")
    validate_every: int = Field(2, ge=1)
    patience: int = Field(3, ge=1)
    averaging: float = Field(0.6, ge=0, lt=1)


class AmfSettings(GradientSettings):
    card: ClassVar[Card] = Card(
        "AMF",
        (
            'He, "Reproducing work for Simple-HGN and proposing a novel algorithm named '
            'attention-based matrix factorization"'
        ),
        "amf:AMF",
        name="amf",
        gpu=True,
        attention=True,
        search={
            "width": Range(8, 200, log=True),
            "user_rank": Range(1, 200, log=True),
            "item_rank": Range(1, 200, log=True),
            "learning_rate": Range(1e-3, 0.1, log=True),
            "penalty": Range(3e-4, 1e-2, log=True),
        },
    )
    width: int = Field(
        128, ge=2, le=MAX_WIDTH, description="k1, the rank of the user-item weights."
    )
    user_rank: int = Field(4, ge=1, le=MAX_WIDTH, description="k2, the rank of the user attention.")
    item_rank: int = Field(4, ge=1, le=MAX_WIDTH, description="k3, the rank of the item attention.")
    reference_rows: int | None = Field(
        32,
        ge=2,
        description=(
            "In training, normalisers and extremes are estimated from this many rows; null is "
            "exact. Scoring is always exact."
        ),
    )
    penalty: float = Field(
        0.002, ge=0, description="Lambda of equation 2, on a triple's squared rows of P and Q."
    )
    init_sd: float = Field(0.1, gt=0)
    learning_rate: float = Field(0.03, gt=0)
    batch_size: int = Field(65536, ge=1)
    validate_every: int = Field(20, ge=1)
    patience: int = Field(2, ge=1)
    averaging: float = Field(0.8, ge=0, lt=1)
    max_epochs: int = Field(120, ge=1)
