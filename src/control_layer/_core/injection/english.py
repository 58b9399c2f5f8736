from control_layer._core.injection.pattern import Pattern

PATTERNS = (
    Pattern("override.earlier_instructions", " (ignore|disregard) (all )?previous instructions "),
)
