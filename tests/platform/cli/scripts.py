"""Event streams for the scripted test host."""

from fxhost_core.results import Outcome, Result
from fxhost_core.runs import RunRequest, Selected, Started
from fxhost_core.tree import Leaf, Tree

HOSTILE = "a<b>&\"']]>\x1b[2J\x9b\x07\0\r\u202e\u2028\udc80\uffffé🙂"


def selected(*uids, unmatched=()):
    return Selected(Tree(tuple(Leaf(uid, uid) for uid in uids)), unmatched)


def whole_run(**outcomes):
    events = [selected(*outcomes)]
    for uid, outcome in outcomes.items():
        events += [Started(uid), Result(uid, Outcome(outcome), message=f"about {uid}")]
    return events


def cancel(cancellation):
    cancellation.request()


class Host:
    """Yields `script`. A function in it is called with the run's cancellation."""

    def __init__(self):
        self.script = whole_run(a="passed")
        self.requests = []

    @property
    def request(self):
        return self.requests[-1]

    def run(self, request, cancellation, *, interactive=False):
        self.requests.append(request)
        for step in self.script:
            if callable(step):
                step(cancellation)
            else:
                yield step

    def discover(self, config, selection):
        self.requests.append(RunRequest(config, selection))
        return self.script[0]
