"""An event-driven job router for HTCondor."""
