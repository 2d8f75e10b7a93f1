"""`qsc predict`."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


@options.runs_circuits
def predict(
    text: Annotated[str, Argument(help="The sentence, in quotes.")],
    vectors: Annotated[
        str | None,
        Option(
            metavar="FILE|hf:NAME",
            help="For the untrained model: GloVe, word2vec or fastText vectors, or a hub model.",
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE", help="A trained model, in place of --vectors.")
    ] = None,
    target: Annotated[
        str | None,
        Option(
            metavar="WORD",
            help="The word to interpret.",
            show_default="the trained one, or the last",
        ),
    ] = None,
    candidates: Annotated[
        str | None,
        Option(metavar="A,B", help="The possible answers.", show_default="the whole vocabulary"),
    ] = None,
    qubits: Annotated[
        int | None,
        Option(help="The register's size.", show_default="3, or more for many candidates"),
    ] = None,
    aggregate: Annotated[
        Literal["mixed", "eigenvector", "centroid"] | None,
        Option(help="How the attended words are combined.", show_default="mixed"),
    ] = None,
    residual: Annotated[
        float | None, Option(help="The target's own weight, from 0 to 1.", show_default="0")
    ] = None,
    position: Annotated[
        Literal["states", "scores", "none"] | None,
        Option(help="What position phases act on.", show_default="scores"),
    ] = None,
    gamma: Annotated[float | None, Option(help=options.GAMMA, show_default="0.05")] = None,
    beta: Annotated[float | None, Option(help=options.BETA, show_default="5")] = None,
    error_rate: options.ErrorRate = None,
    backend: options.Backend = "exact",
    measurement: options.Measurement = "fidelity",
    as_json: options.Json = False,
    **run: Any,
) -> None:
    """Run a trained model on your own sentence, or the untrained QSC with word vectors."""
    with working() as confirm:
        result = qsc.predict(
            text,
            vectors=vectors,
            model=model,
            target=target,
            candidates=candidates,
            qubits=qubits,
            aggregate=aggregate,
            residual=residual,
            position=position,
            gamma=gamma,
            beta=beta,
            error_rate=error_rate,
            backend=backend,
            measurement=measurement,
            confirm=confirm,
            **run,
        )
    show(result, as_json=as_json)
