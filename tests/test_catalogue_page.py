from docs.write_catalogue import PAGE, page


def test_the_page_says_what_the_metrics_declare():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python docs/write_catalogue.py"
