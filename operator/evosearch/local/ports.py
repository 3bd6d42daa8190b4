"""A port for each trainer's `torch.distributed`. Trainers share this machine's network, as pods do not."""

import socket
from collections import deque

# torchrun reads the second.
PORT_VARIABLES = ("MASTER_PORT", "PET_MASTER_PORT")
# A trainer may take a while to bind its port, and until then the kernel could offer it again.
_given_lately: deque[int] = deque(maxlen=1000)


def port_variables() -> dict[str, str]:
    while (port := _free_port()) in _given_lately:
        pass
    _given_lately.append(port)
    return dict.fromkeys(PORT_VARIABLES, str(port))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])
