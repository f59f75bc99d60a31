"""Counts the rollouts that the trainer stopped before the model or the episode did."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ._rollout import Rollout, Training, unless_broken
from ._server import Fields, log


class CompletionLimit(Protocol):
    """The part of `GRPOConfig` that is read."""

    @property
    def max_completion_length(self) -> int | None: ...


def _is_cut(completion: Sequence[Fields], tokens: int, limit: int | None) -> bool:
    # TRL drops a tool result that does not fit. The completion then ends in the call, well below the limit and with
    # an end-of-sequence token, so TRL's own `clipped_ratio` and `mask_truncated_completions` miss it.
    last = completion[-1]
    is_unanswered = bool(last.get("tool_calls")) or last.get("role") == "tool"
    return is_unanswered or (limit is not None and tokens >= limit)


def cut_counter(training: Training, config: CompletionLimit) -> Callable[..., Sequence[float | None]]:
    """A reward function, since TRL shows completions to nothing else."""

    def cut_rollouts(
        *,
        completions: Sequence[Sequence[Fields]],
        completion_ids: Sequence[Sequence[int]],
        environments: Sequence[object],
        log_metric: Callable[[str, float], None],
        **_: Any,
    ) -> list[float]:
        limit = config.max_completion_length
        cut = sum(
            isinstance(rollout, Rollout) and _is_cut(completion, len(ids), limit) and rollout._was_stopped_in(training)
            for completion, ids, rollout in zip(completions, completion_ids, environments, strict=True)
        )
        training.cut_rollouts += cut
        log_metric("rollouts/cut_ratio", cut / len(completions))
        if cut:
            log.warning(
                "TRL cut %d of %d rollouts short (%d so far), and they are scored as they stood. "
                "Raise max_completion_length (%s), which also counts tool results, "
                "or check max_tool_calling_iterations and the model's context length.",
                cut,
                len(completions),
                training.cut_rollouts,
                limit,
            )
        return [0.0] * len(completions)

    return unless_broken(cut_rollouts)
