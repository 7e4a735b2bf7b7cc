"""One router a module. A route's name is its operation id in OpenAPI."""
