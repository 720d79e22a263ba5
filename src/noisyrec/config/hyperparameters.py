"""The hyperparameters of our models, with RecBole's names and defaults where it has them."""

from typing import Annotated

from pydantic import Field

from noisyrec.config.values import Count, Dropout, Rate, Settings, Size, Weight


class AdamSettings(Settings):
    learning_rate: Rate = 0.001
    train_batch_size: Size = 4096


class ENMFSettings(AdamSettings):
    embedding_size: Size = 64
    dropout_prob: Dropout = 0.7
    negative_weight: Weight = 0.5
    reg_weight: Weight = 0.0
    padding_term: bool = True


class LightGCNSettings(AdamSettings):
    embedding_size: Size = 64
    n_layers: Count = 2
    reg_weight: Weight = 1e-5


class MultVAESettings(AdamSettings):
    mlp_hidden_size: list[Size] = Field(default=[600])
    latent_dimension: Annotated[Size, Field(multiple_of=2)] = 128
    dropout_prob: Dropout = 0.5
    anneal_cap: Weight = 0.2
    total_anneal_steps: Count = 200_000


class ItemItemSettings(Settings):
    neighbours: Size = 20
    stored_neighbours: Size | None = None
    min_common_users: Size = 1


class UserUserSettings(Settings):
    neighbours: Size = 30


class FunkSVDSettings(Settings):
    embedding_size: Size = 40
    passes: Size = 150
    learning_rate: Rate = 0.001
    reg_weight: Weight = 0.015


class EASESettings(Settings):
    # None is chosen on the validation rows, run by run.
    reg_weight: Rate | None = None


class DebiasedEASESettings(EASESettings):
    noise_floor: Weight | None = None
