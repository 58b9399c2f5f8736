def pages(server):
    return [
        "/signin",
        "/signin?token=1",
        ("/нет-такой", 404),
        ("/evals?limit=много", 400),
    ]
