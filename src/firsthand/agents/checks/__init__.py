"""What code checks in an agent's run: rules, conditions, critics and the output."""
