"""Devices that measure: the wheel's encoder, the analog input module and Flex I/O."""
