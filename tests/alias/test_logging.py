"""`tf.compat.v1.logging`."""

from thalweg.compat.v1 import logging


def test_levels_counts_and_the_callers_line(caplog):
    with caplog.at_level(logging.DEBUG, "thalweg"):  # which also restores the level
        logging.set_verbosity("INFO")
        logging.debug("hidden")
        logging.warn("%s", "shown")
        for i in range(4):
            logging.log_every_n(logging.INFO, "every %d", 3, i)
            logging.log_first_n(logging.INFO, "first %d", 1, i)
            logging.log_if(logging.ERROR, "if %d", i == 2, i)
    assert caplog.messages == ["shown", "every 0", "first 0", "if 2", "every 3"]
    assert {record.pathname for record in caplog.records} == {__file__}
