"""The activities of a diagnosis: plan, collect, assess, ask the model and verify its claims."""
