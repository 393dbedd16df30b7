"""Makes something to run of an object in the user's Python: an estimator, or an `Adapter` class or instance."""

import contextlib
import inspect
import sys
from functools import partial
from pathlib import Path
from typing import Any

import sklearn
from sklearn.utils import get_tags

from harness import privacy
from harness.adapter import Adapter
from harness.cache.adapter_spec import AdapterSpec, PickledObject
from harness.cache.project import Project
from harness.errors import UserError, naming
from harness.execution import pickling
from harness.execution.survey import Survey
from harness.text import notice
from harness.toolkit.bridge import EstimatorAdapter, predictor_of
from harness.worker.loading import check_methods
from harness.worker.objects import Packed

#: These settings of scikit-learn only change how an estimator is shown.
_DISPLAY = ("display", "print_changed_only")
_PREDICTING = ("predict", "predict_proba")


def name_of(value: Any) -> str:
    """The row of an object that was given no name: its class, which for a pipeline is that of the last step."""
    return value.__name__ if inspect.isclass(value) else type(predictor_of(value)).__name__


def resolve(value: Any, name: str) -> AdapterSpec:
    """Packs the object as it is now, and leaves it unchanged. Refuses one that cannot run or would leak."""
    config = {key: one for key, one in sklearn.get_config().items() if key not in _DISPLAY}
    with naming(f"Adapter {name}"):
        packed = Packed(_adapter_of(value), config)
        try:
            pickler, survey = _pickle(packed, pickling.local_modules_by_value())
        except _Unpicklable as error:
            pickler, survey = _pickle(packed, contextlib.nullcontext())
            notice(
                f"{name}: Its jobs import your modules from their files, as they cannot be sent ({error.__cause__})."
            )
    if pickler.fitted:
        notice(f"{name}: Fitted already, and sent to the jobs unfitted: {', '.join(sorted(pickler.fitted))}.")

    here, script = Path.cwd().resolve(), getattr(sys.modules["__main__"], "__file__", None)
    pickled = PickledObject(
        data=pickler.file.getvalue(),
        folder=here,
        import_folders=tuple(pickling.import_folders()),
        texts=frozenset(survey.texts),
        words=frozenset(survey.words),
        modules=frozenset(survey.modules),
        secrets=frozenset(survey.secrets),
        # A kernel does not know its notebook.
        sources=(*sorted(survey.sources), *([Path(script).resolve()] if script else sorted(here.glob("*.ipynb")))),
    )
    # The fingerprint is committed, and the object may hold a password.
    source = privacy.hidden(survey.digest).removeprefix("hidden-")
    # The same object reads other files and imports other modules from another place.
    places = map(Project.of(None).relative, (pickled.folder, *pickled.import_folders))
    return AdapterSpec(name, target="", source=source, location=f"<object in {', '.join(places)}>", pickled=pickled)


class _Unpicklable(UserError):
    pass


def _pickle(packed: Packed, mode: contextlib.AbstractContextManager[None]) -> tuple[pickling.UnfittedPickler, Survey]:
    pickler = pickling.UnfittedPickler()
    try:
        with mode:
            pickler.dump(packed)
            return pickler, Survey(packed)
    except UserError:
        raise
    except Exception as error:
        raise _Unpicklable(
            f"It cannot be sent to a worker: {error}. That also goes for the globals which its functions read. "
            "Make such a thing within fit(), or within the function."
        ) from error


def _adapter_of(value: Any) -> Any:
    """What a worker builds the adapter from."""
    kind = value if inspect.isclass(value) else type(value)
    if issubclass(kind, Adapter):
        check_methods(kind)
        if value is not kind:
            return value
        try:
            inspect.signature(kind).bind()
        except TypeError as error:
            raise UserError(f"{kind.__name__}() is {error}. Give an instance.") from None
        return value
    if not callable(getattr(kind, "fit", None)):
        raise UserError(
            f"{'The class' if value is kind else 'An object of type'} {kind.__name__} is no name, no scikit-learn "
            "estimator and no subclass of harness.Adapter."
        )
    if value is kind:
        raise UserError(f"Give an estimator and not its class, as in {kind.__name__}().")
    role = get_tags(value).estimator_type if hasattr(predictor_of(value), "__sklearn_tags__") else None
    if role not in (None, "classifier", "regressor") or not any(hasattr(value, one) for one in _PREDICTING):
        raise UserError(f"This {kind.__name__} predicts neither classes nor numbers. It must end in a model that does.")
    return partial(EstimatorAdapter, value)
