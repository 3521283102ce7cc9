"""The engines that Hone is compared with."""
