include $(wildcard hooks/*/build.mk)
