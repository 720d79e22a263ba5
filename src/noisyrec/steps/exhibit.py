def run(task, **kw):
    (task.out / "tables").mkdir()
    (task.out / "figures").mkdir()
