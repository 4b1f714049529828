"""Where each public name comes from."""

from fxhost._app.functions import Binding as Binding
from fxhost._app.functions import Function as Function
from fxhost._errors import AppLoadError as AppLoadError
from fxhost._errors import AppWarning as AppWarning
from fxhost._errors import BindingError as BindingError
from fxhost._errors import FunctionTimeoutError as FunctionTimeoutError
from fxhost._errors import FxhostError as FxhostError
from fxhost._errors import RemoteError as RemoteError
from fxhost._errors import WorkerError as WorkerError
from fxhost._host import FunctionHost as FunctionHost
from fxhost._invoke.invocation import Invocation as Invocation
