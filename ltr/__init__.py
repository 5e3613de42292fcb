"""Learning to rank for Japanese community Q&A. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from ltr.clicks.attraction import estimate_attraction as estimate_attraction
    from ltr.clicks.rates import to_clickthrough as to_clickthrough
    from ltr.clicks.users import User as User
    from ltr.data.clicklogs import read_click_file as read_click_file
    from ltr.data.clicklogs import write_clicks as write_clicks
    from ltr.data.clicklogs import write_clickthrough as write_clickthrough
    from ltr.data.folder import open_folder as open_folder
    from ltr.data.letor import write_letor as write_letor
    from ltr.data.qrels import read_qrels as read_qrels
    from ltr.data.qrels import write_qrels as write_qrels
    from ltr.data.queries import read_candidates as read_candidates
    from ltr.data.queries import read_queries as read_queries
    from ltr.data.runs import read_run as read_run
    from ltr.data.runs import validate_run as validate_run
    from ltr.data.runs import write_run as write_run
    from ltr.errors import InputError as InputError
    from ltr.features.catalogue import list_features as list_features
    from ltr.features.catalogue import register_group as register_group
    from ltr.features.group import Feature as Feature
    from ltr.features.group import FeatureGroup as FeatureGroup
    from ltr.index.search import Filter as Filter
    from ltr.learn.feature_files import read_feature_files as read_feature_files
    from ltr.learn.recipe import Recipe as Recipe
    from ltr.offline.compare import compare as compare
    from ltr.offline.evaluate import evaluate as evaluate
    from ltr.offline.fusion import fuse as fuse
    from ltr.offline.fusion_weights import fit_weights as fit_weights
    from ltr.online.experiment import Design as Design
    from ltr.online.experiment import multileave as multileave
    from ltr.online.live import read_live_log as read_live_log
    from ltr.online.live_results import analyse_live_log as analyse_live_log
    from ltr.online.multileaving import MultileavedList as MultileavedList
    from ltr.online.simulated_log import simulate_clicks as simulate_clicks
    from ltr.ratings.community import RatingSettings as RatingSettings
    from ltr.ratings.community import rate_threads as rate_threads
    from ltr.ratings.irt import IrtSettings as IrtSettings
    from ltr.ratings.response_table import fit_irt as fit_irt
    from ltr.ratings.trueskill import TrueSkillSettings as TrueSkillSettings
    from ltr.retrieve.batch import Batch as Batch
    from ltr.studies.hardness import HardnessSettings as HardnessSettings
    from ltr.studies.hardness import pair_hardness as pair_hardness
    from ltr.studies.hardness import table_hardness as table_hardness
    from ltr.workspace import Workspace as Workspace

_NAMES = {
    "clicks.attraction": "estimate_attraction",
    "clicks.users": "User",
    "data.clicklogs": "read_click_file write_clicks write_clickthrough",
    "data.folder": "open_folder",
    "data.letor": "write_letor",
    "data.qrels": "read_qrels write_qrels",
    "data.queries": "read_candidates read_queries",
    "data.runs": "read_run validate_run write_run",
    "errors": "InputError",
    "retrieve.batch": "Batch",
    "features.catalogue": "list_features register_group",
    "features.group": "Feature FeatureGroup",
    "index.search": "Filter",
    "learn.feature_files": "read_feature_files",
    "studies.hardness": "HardnessSettings pair_hardness table_hardness",
    "learn.recipe": "Recipe",
    "offline.compare": "compare",
    "offline.evaluate": "evaluate",
    "offline.fusion": "fuse",
    "offline.fusion_weights": "fit_weights",
    "online.experiment": "Design multileave",
    "online.live": "read_live_log",
    "online.live_results": "analyse_live_log",
    "online.multileaving": "MultileavedList",
    "online.simulated_log": "simulate_clicks",
    "clicks.rates": "to_clickthrough",
    "ratings.community": "RatingSettings rate_threads",
    "ratings.irt": "IrtSettings",
    "ratings.response_table": "fit_irt",
    "ratings.trueskill": "TrueSkillSettings",
    "workspace": "Workspace",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ltr' has no attribute {name!r}")
        return getattr(import_module(f"ltr.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
