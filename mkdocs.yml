# The manual as a site: `mkdocs serve` shows it, and `mkdocs build` writes it to build/manual.
site_name: Rig
site_dir: build/manual
strict: true
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme's own would come from the internet
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight

extra_css: [site.css]

plugins:
  - search

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

nav:
  - Home: index.md
  - Running a lab:
      - Getting started:
          - Setting up the computer: computer.md
          - From a new box to the first mouse: first-mouse.md
          - The first hour with a real board: new-board.md
      - Every day:
          - The window: gui.md
          - The lab, day by day: lab.md
          - Water, weight and concerns: welfare.md
          - Running a session: sessions.md
          - Training: training.md
          - The colony: colony.md
          - What do I do when…: what-to-do.md
      - Equipment:
          - Calibration and the self-test: calibration.md
          - Devices: devices.md
          - Sound: sound.md
          - Wheels and analog inputs: sensors.md
          - Other programs: programs.md
          - Arduino: arduino.md
          - When the link breaks: wire-trace.md
      - A larger lab:
          - Many computers: computers.md
          - Alerts and the web page: alerts.md
      - Results:
          - Reports: reports.md
          - Analysis: analysis.md
          - Choice models: models.md
          - Data: data.md
  - Writing tasks:
      - Tutorial: tutorial.md
      - The library: library.md
      - Coming from Bpod: from-bpod.md
      - Reference:
          - Protocols: protocols.md
          - Expressions: expressions.md
          - Schedules: schedules.md
          - Protocols with devices: protocol-devices.md
      - Trying a task:
          - Simulation: simulation.md
          - Virtual animals: animals.md
          - The emulator: emulator.md
          - The nightly run: nightly.md
          - The game: game.md
  - Working on Rig:
      - Architecture: architecture.md
      - Adding to Rig: extending.md
      - Performance: performance.md
      - Limits of the link: link-limits.md
      - The board's protocol: wire-protocol.md
      - The modules' protocols: module-protocol.md
  - Glossary: glossary.md
