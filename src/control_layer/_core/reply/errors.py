"""The refusal that every part of the reader raises."""


class UnreadableReplyError(Exception):
    """The reply holds no single, whole answer.

    The message tells a model how to mend the reply. It goes to the audit, so it quotes none of it.
    """
