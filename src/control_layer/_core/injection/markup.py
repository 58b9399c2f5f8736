from control_layer._core.injection.pattern import Pattern

PATTERNS = (Pattern("forged.control_token", r" < \| im start \| > "),)
