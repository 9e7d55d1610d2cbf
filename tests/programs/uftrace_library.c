// Built more than once, with different names for its function.
int NAME(void)
{
    return 1;
}
