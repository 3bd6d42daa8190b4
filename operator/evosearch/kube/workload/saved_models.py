"""Keeps the model of shipped code that saves under a fixed name, such as `best.pt`.

The working folder ends with the pod. So a shell starts the trainer, passes signals on to it, and after an
exit with 0 copies the files that `contract/model_files.py` describes. That happens in the trainer's own
container, whose end is what makes a result count, and so no grace period limits it.
"""

import posixpath
import re
from collections.abc import Iterable

from evosearch.contract.model_files import DATA, MODELS, NEVER_DATA
from evosearch.contract.references import escape

NOT_KEPT = "The trainer's model was not kept"

# It prints nothing unless it fails, since a file's name, such as loss=0.1.ckpt, may read as a score.
_SCRIPT = """\
# Each file system dates its files by its own clock.
: >"$0-work"
: >"$0-output"
touch "$EVOSEARCH_OUTPUT" 2>/dev/null && touch -r "$EVOSEARCH_OUTPUT" "$0-output"
# A shell has its background jobs ignore these two signals.
env --default-signal=INT,QUIT true 2>/dev/null && set -- env --default-signal=INT,QUIT "$@"
exec "$@" &
for signal in HUP INT QUIT TERM USR1 USR2; do trap "again=1; kill -$signal $! 2>/dev/null" $signal; done
again=1 code=0
while [ "$again" ]; do
  again= before=$code
  wait $! 2>/dev/null
  code=$?
  [ $code -gt 128 ] || break
done
# A shell may lose a job's code if a signal reaches both at once, as when a node shuts down.
[ $before = 0 ] || case $code in 127 | 255 | -1) code=$before ;; esac
[ $code = 0 ] || exit $code
trap "" HUP INT QUIT TERM USR1 USR2

is_new() {{ [ -f "$1" ] && ! [ "$2" -nt "$1" ]; }}
is_wanted() {{
  case $1 in {never_data}) ;; {data}) return 1 ;; esac
  is_new "$1" "$0-work"
}}
copy() {{
  to=$EVOSEARCH_OUTPUT/$1 draft=$EVOSEARCH_OUTPUT/.evosearch-copy$NODE_RANK
  is_new "$to" "$0-output" && return
  why=$({{ mkdir -p "${{to%/*}}" && cp "$1" "$draft" && mv -f "$draft" "$to"; }} 2>&1) && return
  rm -f "$draft"
  why="{not_kept}, since ${{1#./}} could not be copied to its output folder: ${{why##*: }}."
  printf '%s\\n' "$why" >&2
  printf %s "$why" >/dev/termination-log
  exit 1
}}
keep() {{
  [ -e "$1/pyvenv.cfg" ] || [ -e "$1/conda-meta" ] && return
  has_a_model=
  for file in "$1"/*; do
    case $file in {models}) is_wanted "$file" && has_a_model=1 && copy "$file" ;; esac
  done
  [ "$has_a_model" ] && [ "$1" != . ] && for file in "$1"/*; do
    case $file in {models}) continue ;; {metrics} esac
    is_wanted "$file" && copy "$file"
  done
  for folder in "$1"/*/; do
    [ -d "$folder" ] && ! [ -L "${{folder%/}}" ] && keep "${{folder%/}}"
  done
}}
keep .
exit 0
"""


def keeping_models(command: list[str], scratch: str, metrics_file: str | None) -> list[str]:
    """The container's command that runs `command`. It writes two files whose paths begin with `scratch`."""
    script = _SCRIPT.format(
        models=_in_any_case(MODELS),
        data=_in_any_case(DATA),
        never_data=_in_any_case(NEVER_DATA),
        metrics=_passing_over(metrics_file) if metrics_file else "",
        not_kept=NOT_KEPT,
    )
    return ["sh", "-c", escape(script), scratch, *command]


def _in_any_case(patterns: Iterable[str]) -> str:
    return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", "|".join(patterns))


def _passing_over(metrics_file: str) -> str:
    """The arms of a `case` that skip the files which the sidecar would take for the trainer's scores."""
    glob = posixpath.normpath(metrics_file)
    pattern = re.sub(r"[^\w*?\[\]!./-]", r"\\\g<0>", glob.replace("**/", "*"))
    # In a glob, a single star matches no slash.
    too_deep = "" if "**" in glob else f"./{'*/' * (glob.count('/') + 1)}*) ;;"
    return f"*tfevents*) continue ;; {too_deep} ./{pattern}) continue ;;"
