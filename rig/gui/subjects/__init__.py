"""The page of subjects: weights, water, stages and learning."""
