"""From a priced graph and a user's demands to one kernel a site."""
