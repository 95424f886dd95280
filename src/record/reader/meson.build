reader_part = record_part
