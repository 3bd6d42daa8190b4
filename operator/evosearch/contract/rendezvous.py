"""How the processes of one individual find each other, under `trainer.nodes`."""


def rendezvous_variables(address: str, port: int, rank: str, nodes: int, gpus: int) -> dict[str, str]:
    """Scripts and Lightning read the plain names. torchrun takes its options from those with PET_."""
    plain = {"MASTER_ADDR": address, "MASTER_PORT": str(port), "NODE_RANK": rank, "NNODES": str(nodes)}
    for_torchrun = {f"PET_{name}": value for name, value in plain.items()}
    return plain | for_torchrun | {"PET_NPROC_PER_NODE": str(max(gpus, 1))}


RENDEZVOUS_VARIABLES = tuple(rendezvous_variables("", 0, "", 0, 0))
