"""`python -m quantsat`."""

from quantsat.app.cli import main

raise SystemExit(main())
