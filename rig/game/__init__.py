"""The foraging task for people, with no Qt: its settings, its session and keys as ports."""
