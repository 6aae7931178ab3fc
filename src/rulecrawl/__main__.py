from rulecrawl.cli import main

raise SystemExit(main())
