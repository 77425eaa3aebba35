"""These are the requests that the page makes, in one module for each part of it."""

from fieldkit.server.routes import corrections, defects, guides, jobs, pictures, report, surfaces, tools

BLUEPRINTS = [
    module.routes for module in (corrections, defects, guides, jobs, pictures, report, surfaces, tools)
]
