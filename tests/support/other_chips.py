"""Holds the open generator to the vendor's compiler on the RK3576 and RK3568."""

from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES


def same_words(ours, theirs):
    """Whether the op's tasks are equal, with addresses in the same words.

    The vendor's RK3568 builds go on with tasks that reorder the output. Those are left out, and so is the link to them.
    """
    own = [task for task in theirs.tasks if theirs.ops[task.op].type != "OutputOperator"]
    cut = None if len(own) == len(theirs.tasks) else -CLOSING_WORDS * WORD_BYTES
    return _words(ours.tasks, cut) == _words(own, cut)


def _words(tasks, cut):
    commands = b"".join(task.commands for task in tasks)[:cut]
    return commands, [(task.enable_mask, [each.position for each in task.relocations]) for task in tasks]
