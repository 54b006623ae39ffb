gateway: bin/toolq gateway
workflow: bin/toolq worker --pool workflow
worker: bin/toolq worker --pool subprocess
store: bin/toolq store
broker: bin/toolq broker
