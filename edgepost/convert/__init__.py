"""Cuts a stock export before its decode, and builds it for an accelerator."""
