return with_waiting()
