/* Code that the workload loads with dlopen(3). */
void plugin_loop(void);

void plugin_loop(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}
