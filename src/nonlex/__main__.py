import sys

from nonlex.cli.main import main

sys.exit(main())
