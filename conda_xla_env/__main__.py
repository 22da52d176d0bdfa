import sys

from conda_xla_env.cli.main import main

sys.exit(main())
