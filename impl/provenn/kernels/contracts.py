"""icontract's decorators, always enabled. By default `python -O` would discard their conditions."""

from functools import partial

import icontract

require = partial(icontract.require, enabled=True)
ensure = partial(icontract.ensure, enabled=True)
snapshot = partial(icontract.snapshot, enabled=True)
