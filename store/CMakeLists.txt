latchbus_add_layers(base data segment heap keys log)
