"""The commands that set a search going."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from evosearch.cli.commands import Context, Namespace, Settings, examples
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError

commands = typer.Typer()


@commands.command(
    epilog=examples(
        "run search.yaml --dir runs/first --parallelism 4",
        "run search.yaml --dir runs/wide --set 'parameters[lr].max=1' --set algorithm.name=GA",
        "run --dir runs/first --set budget.maxIndividuals=200",
    )
)
def run(
    file: Annotated[Path | None, Argument(help="An EvolutionSearch. If absent, the one in --dir.")] = None,
    folder: Annotated[
        Path | None,
        Option("--dir", metavar="DIR", help="The run folder. If absent, runs/ and the search's name."),
    ] = None,
    parallelism: Annotated[int | None, Option(min=1, metavar="N", help="Trainers at once.")] = None,
    settings: Settings = None,
    name: Annotated[str | None, Option(help="Which search, if the file holds several.")] = None,
) -> None:
    """Run a search on this machine. Run it again to resume.

    Exits with 0 if the search succeeded, 1 if it failed or asks for its score, and 2 for a bad spec.
    """
    from evosearch.cli import running

    settings = list(settings or [])
    if parallelism:
        settings.append(f"parallelism={parallelism}")
    raise typer.Exit(running.run(file, folder, name, settings))


@commands.command(
    epilog=examples(
        "submit search.yaml --requirements requirements.txt --data corpus --secret wandb --watch",
        "submit search.yaml -n research --set trainer.output.claimName=results",
        "submit search.yaml --dry-run",
    )
)
def submit(
    file: Annotated[Path, Argument(help="An EvolutionSearch.")],
    code: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The folder to send. If absent, the one in which the command names a file."
        ),
    ] = None,
    requirements: Annotated[
        Path | None, Option("--requirements", "-r", metavar="FILE", help="Packages to add to the image's.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="Copy this folder to the data claim.")] = None,
    secrets: Annotated[
        list[str] | None,
        Option("--secret", metavar="NAME", help="A Secret whose keys become variables. Repeatable."),
    ] = None,
    settings: Settings = None,
    name: Annotated[str | None, Option(help="Which search, if the file holds several.")] = None,
    namespace: Namespace = None,
    context: Context = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Show its progress until it ends.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would be sent.")] = False,
    output: Annotated[
        Literal["text", "yaml"], Option("--output", "-o", help="With --dry-run, yaml gives manifests.")
    ] = "text",
) -> None:
    """Run a search on a cluster, with its code. Submit it again after an edit.

    With --watch, exits with 1 if the search or its requirements failed.
    """
    from evosearch.cli import submitting
    from evosearch.shipping.shipment import Choices

    if output == "yaml" and not dry_run:
        raise UserError("-o yaml needs --dry-run")
    choices = Choices(code, requirements, data, secrets or ())
    shipment = submitting.shipment_of(file, name, settings or [], choices, namespace, context)
    if dry_run:
        submitting.show(shipment, namespace, as_yaml=output == "yaml")
    else:
        raise typer.Exit(submitting.send(shipment, namespace, context, watch))


@commands.command(
    epilog=examples("operator -n research --trainer-image registry.example/evosearch-trainer:0.3.0")
)
def operator(
    metrics_port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="Serves /metrics, /healthz and /readyz.")
    ] = 8080,
    namespaces: Annotated[
        list[str] | None, Option("--namespace", "-n", help="Serve only this one. Repeatable.")
    ] = None,
    trainer_image: Annotated[str | None, Option(help="For searches that name no image.")] = None,
    operator_image: Annotated[str | None, Option(help="For `retention` and `metricsFile`.")] = None,
    image_pull_secrets: Annotated[
        list[str] | None, Option("--image-pull-secret", help="For those two images. Repeatable.")
    ] = None,
    service_account: Annotated[
        str | None, Option(metavar="NAMESPACE/NAME", help="The operator's own, which no trainer may use.")
    ] = None,
    gpu_resource: Annotated[str, Option(help="The resource that trainers ask for.")] = "nvidia.com/gpu",
    trainer_defaults: Annotated[
        str,
        Option(
            metavar="JSON",
            help="What every trainer gets: queue, priorityClassName, runtimeClassName, tolerations, timeout"
            " and outputClaim.",
        ),
    ] = "{}",
    lease_namespace: Annotated[
        str | None, Option(help="Where the Lease is. If absent, the first --namespace, or default.")
    ] = None,
    lease_name: Annotated[str, Option(help="The Lease that the acting operator holds.")] = "evosearch",
    log_level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR"],
        Option(case_sensitive=False, help="The least that is logged."),
    ] = "INFO",
) -> None:
    """Run the controller, in a pod or against KUBECONFIG."""
    from evosearch.kube import settings
    from evosearch.kube.service import operator

    chosen = settings.Settings(
        namespaces=tuple(namespaces or ()),
        trainer_image=trainer_image or None,
        operator_image=operator_image or None,
        image_pull_secrets=tuple(image_pull_secrets or ()),
        service_account=service_account,
        gpu_resource=gpu_resource,
        trainer_defaults=settings.trainer_defaults_in(trainer_defaults),
        metrics_port=metrics_port,
        lease_namespace=lease_namespace or None,
        lease_name=lease_name,
        log_level=log_level,
    )
    raise typer.Exit(operator.run(chosen))


@commands.command(epilog=examples("restore backup.json", "restore backup.json --name tune -n recovered"))
def restore(
    file: Annotated[
        Path, Argument(help="The output of `kubectl get evs,individuals -o json`; - is standard input.")
    ],
    name: Annotated[str | None, Option(help="Only the search of this name.")] = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", help="If absent, the one that each search was in.")
    ] = None,
    context: Context = None,
) -> None:
    """Put searches from a backup on a cluster, where they go on.

    A search that exists is left as it is, and the exit code is then 1.
    """
    from evosearch.api.errors import suggestion
    from evosearch.sources import backup
    from evosearch.specfile.documents import opened

    with opened(file) as stream:
        searches = backup.searches_in(stream, str(file))
    if name is not None:
        names = [search.metadata.name for search in searches]
        if name not in names:
            raise UserError(f"{file}: has no search named {name}{suggestion(name, names)}")
        searches = [search for search in searches if search.metadata.name == name]
    exit_code = 0
    for outcome in backup.restore(searches, namespace, context):
        where = f"{outcome.namespace}/{outcome.search.metadata.name}"
        if outcome.is_restored:
            say(f"Restored {where} with {len(outcome.search.individuals)} individuals.")
            if outcome.lacks_code:
                notice(f"warning: The backup lacks the code of {where}. To train more, submit it again.")
        else:
            notice(f"{where} exists, and is left as it is. To replace it, delete it first.")
            exit_code = 1
    raise typer.Exit(exit_code)
