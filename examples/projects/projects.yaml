vars: {site: "http://127.0.0.1:8000"}
start:
  url: "{site}/api/project"
  data: {id: "{id}"}
  for: {id: 1..500}
fetch: {delay: 0}  # the site is our own
handlers: hooks.py

pages:
  project:
    format: json
    table: projects
    key: id
    fields:
      id: project.id
      name: project.name
      budget: project.budget
