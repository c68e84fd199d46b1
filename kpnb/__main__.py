"""`python -m kpnb`, for `accelerate launch` and `torchrun`."""

from kpnb.cli import main

raise SystemExit(main())
