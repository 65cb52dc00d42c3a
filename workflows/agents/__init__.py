"""One workflow runs any agent."""
