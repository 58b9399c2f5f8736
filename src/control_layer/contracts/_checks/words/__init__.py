"""What a piece of Russian or English text holds: figures, dates, services and verbs."""
